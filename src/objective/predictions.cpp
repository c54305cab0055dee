#include "objective/predictions.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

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

/// The likeliest class of a sample and its probability.
std::string prediction_fields(const Array& probabilities, const Classes& classes, std::size_t n) {
  const float* row = &probabilities.values[n * classes.count()];
  const float* likeliest = std::max_element(row, row + classes.count());
  return fmt::format("{},{:.6f}", csv_field(classes.names[likeliest - row]), *likeliest);
}

/// A spreadsheet would take a path such as 007 or 2024/05 for a number or a date.
std::string path_field(const std::string& path) {
  const bool may_be_number = path.find_first_not_of("0123456789.,:/-+eE% ") == std::string::npos;
  return csv_field(may_be_number && !path.starts_with('/') ? "./" + path : path);
}

std::string as_csv(const Array& probabilities, const Classes& classes,
                   const std::vector<std::string>& files) {
  std::string text = fmt::format("index,prediction,probability{}\n", files.empty() ? "" : ",file");
  for (std::size_t n = 0; n < probabilities.dims[0]; ++n) {
    text += fmt::format("{},{}{}\n", n, prediction_fields(probabilities, classes, n),
                        files.empty() ? "" : ',' + path_field(files[n]));
  }
  return text;
}

void write_probabilities(const HighFive::Group& root, const Array& probabilities,
                         const Classes& classes) {
  write_array(root, "probabilities", probabilities);
  write_strings(root, "class_names", classes.names);
  write_integers(root, "class_labels", classes.labels);
}

std::string as_hdf5(const Array& probabilities, const Classes& classes,
                    const std::vector<std::string>& files) {
  return hdf5_image([&](HighFive::File& file) {
    write_probabilities(file.getGroup("/"), probabilities, classes);
    if (!files.empty()) write_strings(file.getGroup("/"), "files", files);
  });
}

}  // namespace

std::string csv_field(const std::string& text) {
  const bool is_number =
      text.size() > 1 && text.find_first_not_of("0123456789", 1) == std::string::npos;
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !(is_number && text[0] == '-');
  if (!is_formula && text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = is_formula ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void check_predictions_path(const std::string& path, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) require_not_input(path, input);
  if (!is_csv(path) && !lowercase(path).ends_with(".h5")) {
    refuse("--out must end in .csv or .h5, not '{}'", path);
  }
  require_writable(path);
  if (is_other_hdf5(path))
    refuse("--out {} would overwrite an HDF5 file that holds no predictions", path);
}

void write_predictions(const std::string& path, const Array& probabilities, const Classes& classes,
                       const std::vector<std::string>& files) {
  write_atomically(path, (is_csv(path) ? as_csv : as_hdf5)(probabilities, classes, files));
}

void write_fold_predictions(const std::string& stem, const Array& probabilities,
                            const Classes& classes, const std::vector<std::int32_t>& truth,
                            const std::vector<Index>& folds) {
  std::string csv = "index,prediction,probability,label,fold\n";
  std::vector<Index> labels;
  labels.reserve(truth.size());
  for (std::size_t n = 0; n < truth.size(); ++n) {
    csv += fmt::format("{},{},{},{}\n", n, prediction_fields(probabilities, classes, n),
                       csv_field(classes.names[truth[n]]), folds[n]);
    labels.push_back(classes.labels[truth[n]]);
  }
  write_atomically(stem + ".csv", csv);
  write_atomically(stem + ".h5", hdf5_image([&](HighFive::File& file) {
                     const HighFive::Group root = file.getGroup("/");
                     write_probabilities(root, probabilities, classes);
                     write_integers(root, "labels", labels);
                     write_integers(root, "folds", folds);
                   }));
}

}  // namespace covey
