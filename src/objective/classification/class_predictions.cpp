#include <algorithm>

#include "base/csv.hpp"
#include "hdf5/bundle.hpp"
#include "objective/classification/classification.hpp"

namespace covey {

std::string Classification::as_csv(const Predictions& predictions) const {
  const auto& [probabilities, files, targets, folds] = predictions;
  std::string text = fmt::format("index,prediction,probability{}{}\n", files.empty() ? "" : ",file",
                                 targets ? ",label,fold" : "");
  for (std::size_t n = 0; n < probabilities.dims[0]; ++n) {
    const float* row = &probabilities.values[n * classes_.count()];
    const float* likeliest = std::max_element(row, row + classes_.count());
    text += fmt::format("{},{},{:.6f}", n, csv_field(classes_.names[likeliest - row]), *likeliest);
    if (!files.empty()) text += ',' + csv_path_field(files[n]);
    if (targets) {
      text += fmt::format(",{},{}", csv_field(classes_.names[classes_in(targets)[n]]), folds[n]);
    }
    text += '\n';
  }
  return text;
}

std::string Classification::as_hdf5(const Predictions& predictions) const {
  auto [texts, numbers] = legend();
  Bundle bundle{.arrays = {{"probabilities", predictions.values}},
                .integers = std::move(numbers),
                .strings = std::move(texts)};
  bundle.strings["files"] = predictions.files;
  bundle.integers["folds"] = predictions.folds;
  for (const std::int32_t target : classes_in(predictions.targets)) {
    bundle.integers["labels"].push_back(classes_.labels[target]);
  }
  return encode_bundle(bundle);
}

}  // namespace covey
