#include "objective/predictions.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "hdf5/reading.hpp"

namespace covey {
namespace {

bool is_csv(const std::string& path) { return lowercase(path).ends_with(".csv"); }

/// Such as a model or a data set.
bool is_other_hdf5(const std::string& path) {
  try {
    return !open_hdf5(path).exist("probabilities");
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void check_predictions_path(const std::string& path, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) require_not_input(path, input);
  if (!is_csv(path) && !lowercase(path).ends_with(".h5")) {
    refuse("--out must end in .csv or .h5, not '{}'", path);
  }
  require_writable(path);
  if (is_other_hdf5(path))
    refuse("--out {} would overwrite an HDF5 file that holds no predictions", path);
}

void write_predictions(const std::string& path, const Objective& objective,
                       const Predictions& predictions) {
  write_atomically(path,
                   is_csv(path) ? objective.as_csv(predictions) : objective.as_hdf5(predictions));
}

}  // namespace covey
