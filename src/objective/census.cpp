#include "objective/census.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "objective/classification/classification.hpp"
#include "objective/multi_label/multi_label.hpp"
#include "objective/segmentation/segmentation.hpp"

namespace covey {
namespace {

/// Of the samples or pixels in each class, or with each label. The last is of those that are
/// ignored.
void count(const Task& task, const Field& targets, Index row, std::span<double> counts) {
  const Index ignored = task.classes.count();
  if (task.kind == TaskKind::classification) {
    const Index target = Classification::class_of(targets, row);
    ++counts[target < 0 ? ignored : target];
    return;
  }
  if (task.kind == TaskKind::segmentation) {
    for (const double target : Segmentation::classes_of(task, targets, row))
      ++counts[std::min(ignored, static_cast<Index>(target))];
    return;
  }
  for (Index i = 0; const double target : targets.numbers(row))
    counts[i++ % task.outputs()] += MultiLabel::is_there(task, target) ? 1 : 0;
}

std::string counts_text(const Task& task, std::span<const double> counts) {
  const double total = std::reduce(counts.begin(), counts.end());
  const auto text = [&](double count) {
    return task.kind == TaskKind::segmentation ? fmt::format("{:.3g}%", 100 * count / total)
                                               : fmt::format("{:.0f}", count);
  };
  std::vector<std::string> each;
  for (const double count : counts.first(counts.size() - 1)) each.push_back(text(count));
  return fmt::format("{}{} {}{}", task.is_per_pixel() ? "pixels " : "",
                     task.picks_a_class() ? "in each class" : "with each label", some_of(each),
                     counts.back() > 0 ? "; ignored " + text(counts.back()) : "");
}

}  // namespace

Census::Census(const Group& group, const Task& task, const Dataset& data)
    : name_(data.name),
      text_(fmt::format("{} of {}, {}", with_commas(data.size()), shapes_text(data.inputs),
                        range_text(data))) {
  if (!data.targets) return;
  const Index step = sampling_step(data.targets);
  const Range share = Range{0, divide_up(data.size(), step)}.part(group.rank(), group.size());
  std::vector<double> counts(task.classes.count() + 1);
  ValueRange range;
  for (Index i = share.begin; i < share.end; ++i) {
    if (!is_of_values(task.loss)) {
      count(task, data.targets, data.row(i * step), counts);
      continue;
    }
    for (const double value : data.targets.numbers(data.row(i * step))) {
      if (!task.leaves_out(value)) range.add({value, value});
    }
  }
  group.sum(counts);
  range = range.over_ranks(group);
  text_ += "; " + (is_of_values(task.loss) ? "targets " + range.text() : counts_text(task, counts));
  if (data.targets.has_gaps && !task.picks_a_class()) text_ += "; some are missing";
  if (step > 1) text_ += fmt::format(" (in one of every {})", with_commas(step));
  if (step == 1 && task.picks_a_class()) counts_.assign(counts.begin(), counts.end() - 1);
}

std::optional<std::string> Census::doubt_of_classes(const Task& task, const Census& validation,
                                                    const Accepted* accepted) const {
  if (counts_.empty() || validation.counts_.empty() || task.is_soft) return std::nullopt;
  std::vector<std::string> untrained, unscored;
  for (std::size_t c = 0; c < counts_.size(); ++c) {
    const bool is_scored = validation.counts_[c] > 0;
    if (counts_[c] == 0 && is_scored) untrained.push_back(task.classes.names[c]);
    if (counts_[c] > 0 && !is_scored) unscored.push_back(task.classes.names[c]);
  }
  if (untrained.empty()) return std::nullopt;
  std::string finding =
      fmt::format("only the {} data has the {} {}, which the model cannot learn", validation.name_,
                  untrained.size() == 1 ? "class" : "classes", some_of(untrained));
  if (unscored.empty() || accepted == nullptr) return finding;
  return accepted->confirmed(
      Risk::labels, fmt::format("{}, and only the training data has {}; label both alike", finding,
                                some_of(unscored)));
}

}  // namespace covey
