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

using All = std::vector<Predictions>;

/// The headings of a table, each after `prefix`.
std::string prefixed(const std::string& prefix, const std::string& headings) {
  if (prefix.empty()) return headings;
  std::vector<std::string> names(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < headings.size(); ++i) {
    if (headings[i] == '"') is_quoted = !is_quoted;
    if (headings[i] == ',' && !is_quoted) {
      names.emplace_back();
    } else if (headings[i] != '"' || (is_quoted && i > 0 && headings[i - 1] == '"')) {
      names.back() += headings[i];
    }
  }
  return csv_headings(prefix, names);
}

std::string csv_header(const std::vector<Outputs::Trained>& outputs, const Predictions& first) {
  std::string text = "index";
  for (const auto& output : outputs)
    text += ',' + prefixed(output.prefix("_"), output.objective->csv_header());
  if (!first.files.empty()) text += ",file";
  if (!first.targets) return first.folds.empty() ? text : text + ",fold";
  for (const auto& output : outputs)
    text += ',' + prefixed(output.prefix("_"), output.objective->csv_target_header());
  return text + ",fold";
}

std::string as_csv(const Outputs& all_outputs, const All& all) {
  const std::vector<Outputs::Trained> outputs = all_outputs.trained();
  const Predictions& first = all.front();
  std::string text = csv_header(outputs, first) + '\n';
  for (std::size_t n = 0; n < first.values.dims[0]; ++n) {
    text += std::to_string(first.rows.empty() ? static_cast<Index>(n) : first.rows[n]);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto& [dims, values] = all[i].values;
      text += ',' + outputs[i].objective->csv_cells({&values[n * dims[1]], dims[1]});
    }
    if (!first.files.empty()) text += ',' + csv_path_field(first.files[n]);
    for (std::size_t i = 0; first.targets && i < all.size(); ++i)
      text += ',' + outputs[i].objective->csv_target_cells(all[i].targets, static_cast<Index>(n));
    text += first.folds.empty() ? "\n" : fmt::format(",{}\n", first.folds[n]);
  }
  return text;
}

std::string as_hdf5(const Outputs& outputs, const All& all) {
  Bundle file{.integers = {{"indices", all.front().rows}, {"folds", all.front().folds}},
              .strings = {{"files", all.front().files}}};
  for (std::size_t i = 0; const Outputs::Trained& output : outputs.trained()) {
    Bundle own = output.task().legend();
    output.objective->store(all[i++], own);
    file.add(output.prefix("/"), std::move(own));
  }
  return encode_bundle(file);
}

std::string as_npy(const Outputs& outputs, const All& all) {
  std::vector<NumpyArray> arrays;
  std::vector<std::string> names;
  for (const Outputs::Trained& output : outputs.trained()) {
    Bundle file;
    output.objective->store({all[arrays.size()].values}, file);
    arrays.push_back(file.masks.empty() ? NumpyArray(file.arrays.begin()->second)
                                        : NumpyArray(file.masks.begin()->second));
    names.push_back(output.name);
  }
  return arrays.size() == 1 ? encode_npy(arrays.front()) : encode_npy(arrays, names);
}

}  // namespace

bool fit_a_table(const Outputs& outputs) {
  return std::ranges::none_of(
      outputs.trained(), [](const auto& output) { return output.objective->csv_header().empty(); });
}

void check_predictions_kind(const std::string& path, const Outputs& outputs) {
  if (!is_csv(path) || fit_a_table(outputs)) return;
  refuse("predictions for each pixel fit no table; give an --out that ends in .h5{}, not '{}'",
         outputs.trained().size() > 1 ? "" : ", or a FOLDER/ for masks", path);
}

void claim_predictions(WriteGuard& guard, const std::string& path) {
  if (!is_csv(path) && !is_npy(path) && !lowercase(path).ends_with(".h5")) {
    refuse("--out must end in .csv, .h5 or .npy, not '{}'", path);
  }
  guard.claim(path, is_sealed(path, kKind));
}

void write_predictions(const std::string& path, const Outputs& outputs,
                       const std::vector<Predictions>& predictions) {
  const auto encode = is_csv(path) ? as_csv : is_npy(path) ? as_npy : as_hdf5;
  write_sealed(path, kKind, encode(outputs, predictions));
}

}  // namespace covey
