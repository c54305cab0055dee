#include "objective/predictions.hpp"

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/npy.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

constexpr std::string_view kKind = "predictions";

bool is_csv(const std::string& path) { return lowercase(path).ends_with(".csv"); }
bool is_npy(const std::string& path) { return lowercase(path).ends_with(".npy"); }

std::string as_csv(const Objective& objective, const Predictions& predictions) {
  const auto& [all, files, targets, folds, rows] = predictions;
  std::string text =
      fmt::format("index,{}{}{}\n", objective.csv_header(), files.empty() ? "" : ",file",
                  targets ? ',' + objective.csv_target_header() + ",fold" : "");
  for (std::size_t n = 0; n < all.dims[0]; ++n) {
    text += fmt::format("{},{}", rows.empty() ? static_cast<Index>(n) : rows[n],
                        objective.csv_cells({&all.values[n * all.dims[1]], all.dims[1]}));
    if (!files.empty()) text += ',' + csv_path_field(files[n]);
    if (targets) text += fmt::format(",{},{}", objective.csv_target_cells(targets, n), folds[n]);
    text += '\n';
  }
  return text;
}

std::string as_hdf5(const Objective& objective, const Predictions& predictions) {
  Bundle file = objective.task().legend();
  file.strings["files"] = predictions.files;
  file.integers["indices"] = predictions.rows;
  file.integers["folds"] = predictions.folds;
  objective.store(predictions, file);
  return encode_bundle(file);
}

std::string as_npy(const Objective& objective, const Predictions& predictions) {
  Bundle file;
  objective.store({predictions.values}, file);
  return file.masks.empty() ? encode_npy(file.arrays.begin()->second)
                            : encode_npy(file.masks.begin()->second);
}

}  // namespace

void check_predictions_kind(const std::string& path, const Objective& objective) {
  if (!is_csv(path) || !objective.csv_header().empty()) return;
  refuse(
      "predictions for each pixel fit no table; give an --out that ends in .h5, or a FOLDER/ for "
      "masks, not '{}'",
      path);
}

void claim_predictions(WriteGuard& guard, const std::string& path) {
  if (!is_csv(path) && !is_npy(path) && !lowercase(path).ends_with(".h5")) {
    refuse("--out must end in .csv, .h5 or .npy, not '{}'", path);
  }
  guard.claim(path, is_sealed(path, kKind));
}

void write_predictions(const std::string& path, const Objective& objective,
                       const Predictions& predictions) {
  const auto encode = is_csv(path) ? as_csv : is_npy(path) ? as_npy : as_hdf5;
  write_sealed(path, kKind, encode(objective, predictions));
}

}  // namespace covey
