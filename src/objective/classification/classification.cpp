#include "objective/classification/classification.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "base/text.hpp"

namespace covey {

Classification::Classification(const Legend& legend)
    : classes_{legend.numbers.at("class_labels"), legend.texts.at("class_names")} {}

Legend Classification::legend() const {
  return {{{"class_names", classes_.names}}, {{"class_labels", classes_.labels}}};
}

std::string Classification::summary() const { return counted(classes_.count(), "class"); }

void Classification::describe(Log& log) const {
  log.fact("classes", fmt::format("{}: {}", classes_.count(), classes_.summary()));
}

Field Classification::read_targets(const Group& group, const DataFile& file,
                                   const std::string& split) const {
  const Labels labels = file.required_labels(split);
  Field targets;
  group.agree([&] {
    targets = Field::blank(std::ssize(labels.values), {}, Type::i32);
    std::ranges::copy(classes_.indices_of(labels), classes_in(targets).begin());
  });
  return targets;
}

Field Classification::random_targets(Index count) const {
  const Random random = Random(0, Purpose::noise).branch(0);
  const Field targets = Field::blank(count, {}, Type::i32);
  for (Index row = 0; row < count; ++row) {
    classes_in(targets)[row] = static_cast<std::int32_t>(random.below(row, classes_.count()));
  }
  return targets;
}

Index Classification::stratum(const Field& targets, Index row) const {
  return classes_in(targets)[row];
}

void Classification::check_folds(const Field& targets, Index folds, Log& log) const {
  std::vector<Index> counts(classes_.count());
  for (const std::int32_t target : classes_in(targets)) ++counts[target];
  const auto rare = std::ranges::find_if(counts, [&](Index n) { return n > 0 && n < folds; });
  if (rare == counts.end()) return;
  log.warn(fmt::format("class {} has only {}, so some of the {} folds hold none of it",
                       classes_.names[rare - counts.begin()], counted(*rare, "sample"), folds));
}

void Classification::predict(std::span<double> outputs) const {
  log_softmax(outputs);
  for (double& value : outputs) value = std::exp(value);
}

void log_softmax(std::span<double> logits) {
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - largest);
  const double log_total = std::log(total);
  for (double& logit : logits) logit = logit - largest - log_total;
}

}  // namespace covey
