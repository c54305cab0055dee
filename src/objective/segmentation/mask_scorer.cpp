#include "objective/segmentation/mask_scorer.hpp"

#include "objective/probabilities.hpp"
#include "objective/scorer.hpp"
#include "objective/segmentation/mask_scorecard.hpp"
#include "objective/segmentation/segmentation.hpp"
#include "page/page.hpp"
#include "page/thumbnail.hpp"

namespace covey {
namespace {

/// The one with the most foreground.
Index fullest_slice(std::span<const double> mask, Index depth) {
  std::vector<Index> counts(depth);
  for (Index i = 0; i < std::ssize(mask); ++i)
    counts[i * depth / std::ssize(mask)] += mask[i] > 0 ? 1 : 0;
  return std::ranges::max(counts) > 0 ? index_of_largest(counts) : depth / 2;
}

/// Of one sample.
struct Comparison {
  ClassCounts counts;
  double entries = 0;                     ///< of overlapping masks, unless they are ignored
  std::vector<double> target, predicted;  ///< the tint of each pixel, or 0 for none
};

Comparison compare_classes(std::vector<double> mask, std::span<const double> probabilities,
                           Index classes) {
  Comparison found{ClassCounts(classes), 0, std::move(mask),
                   likeliest_classes(probabilities, classes)};
  for (std::size_t i = 0; i < found.target.size(); ++i) {
    const auto actual = static_cast<Index>(found.target[i]);
    if (actual < classes) found.counts.count(actual, static_cast<Index>(found.predicted[i]));
  }
  std::ranges::replace(found.target, static_cast<double>(classes), 0);
  return found;
}

/// A pixel has the tint of its last label.
Comparison compare_labels(std::span<const double> bits, std::span<const double> probabilities,
                          const Task& task) {
  const Index labels = task.outputs();
  const std::vector<double> blank(bits.size() / labels);
  Comparison found{ClassCounts(labels), 0, blank, blank};
  for (Index i = 0; i < std::ssize(bits); ++i) {
    const auto [pixel, label] = std::div(i, labels);
    const bool is_said = probabilities[i] > 0.5;
    if (is_said) found.predicted[pixel] = static_cast<double>(label + 1);
    if (bits[i] == task.ignored) continue;
    if (bits[i] == 1) found.target[pixel] = static_cast<double>(label + 1);
    found.counts[label].count(bits[i] == 1, is_said);
    ++found.entries;
  }
  return found;
}

class MaskScorer final : public Scorer {
 public:
  MaskScorer(const Objective& of, const Dataset& on) : Scorer(of, on) {
    card_.classes = task.classes.names;
    card_.counts.resize(task.classes.count());
  }

 private:
  void judge(Index sample, std::span<const double> probabilities) override {
    std::vector<double> mask = data.targets.numbers(data.row(sample));
    const Comparison own = task.has_many_labels() ? compare_labels(mask, probabilities, task)
                                                  : compare_classes(std::move(mask), probabilities,
                                                                    task.classes.count());
    card_.counts.add(own.counts);
    card_.entries += own.entries;
    ++card_.samples;
    if (Gallery::wants(sample, data.size())) keep_example(data.row(sample), own);
  }

  void keep_example(Index row, const Comparison& comparison) {
    const auto& [own, entries, mask, predicted] = comparison;
    const Index depth = as_image(data.inputs.shape).depth;
    const Index slice = fullest_slice(mask, depth);
    const Thumbnail input = Thumbnail::of_row(data.inputs, row, {Gallery::kSide, slice});
    std::string note =
        fmt::format("Its Dice is {}.", page::percent(macro_average(own, &ClassCount::f1), 1));
    if (depth > 1) note += fmt::format(" This is slice {} of {}, counted from 0.", slice, depth);
    card_.gallery.add(Gallery::Example{
        row, note, {input.png(), input.tinted(mask).png(), input.tinted(predicted).png()}});
  }

  std::vector<Json> conclude(const Group& group, Scores& scores) override {
    const ClassCounts all = card_.counts.summed(group);
    scores[kAccuracy] = MaskScorecard::accuracy(all, group.sum(card_.entries));
    scores[kIou] = macro_average(all, &ClassCount::iou);
    scores[kDice] = macro_average(all, &ClassCount::f1);
    std::vector<Json> each;
    for (const ClassCount& one : all) {
      each.push_back(Json::object({{"pixels", static_cast<Index>(one.actual)},
                                   {"precision", one.precision()},
                                   {"recall", one.recall()},
                                   {"iou", one.iou()},
                                   {"dice", one.f1()}}));
    }
    return each;
  }

  std::unique_ptr<Scorecard> own_card() const override {
    return std::make_unique<MaskScorecard>(card_);
  }

  MaskScorecard card_;
};

}  // namespace

std::unique_ptr<Scorer> mask_scorer(const Objective& objective, const Dataset& data) {
  return std::make_unique<MaskScorer>(objective, data);
}

std::unique_ptr<Scorer> Segmentation::scorer(const Dataset& data) const {
  return mask_scorer(*this, data);
}

}  // namespace covey
