#include "objective/segmentation/mask_scorer.hpp"

#include "objective/multi_label/multi_label.hpp"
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
  std::vector<double> target, predicted;  ///< the tint of each pixel, 0 for none, or NaN
};

Comparison compare_classes(std::vector<double> mask, std::span<const double> probabilities,
                           Index classes) {
  Comparison found{ClassCounts(classes), 0, std::move(mask),
                   likeliest_classes(probabilities, classes)};
  for (std::size_t i = 0; i < found.target.size(); ++i) {
    const auto actual = static_cast<Index>(found.target[i]);
    if (actual < classes) found.counts.count(actual, static_cast<Index>(found.predicted[i]));
  }
  std::ranges::replace(found.target, static_cast<double>(classes), double{NAN});
  return found;
}

/// A pixel has the tint of its last label.
Comparison compare_labels(std::span<const double> shares, std::span<const double> probabilities,
                          Index labels) {
  const std::size_t pixels = shares.size() / labels;
  Comparison found{ClassCounts(labels), 0, std::vector<double>(pixels, NAN),
                   std::vector<double>(pixels)};
  for (Index i = 0; i < std::ssize(shares); ++i) {
    const auto [pixel, label] = std::div(i, labels);
    const bool is_there = MultiLabel::is_there(shares[i]),
               is_said = MultiLabel::is_there(probabilities[i]);
    if (is_said) found.predicted[pixel] = static_cast<double>(label + 1);
    if (std::isnan(shares[i])) continue;
    found.target[pixel] =
        std::fmax(found.target[pixel], is_there ? static_cast<double>(label + 1) : 0);
    found.counts[label].count(is_there, is_said);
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
    const Comparison own = compare(sample, probabilities);
    card_.counts.add(own.counts);
    card_.entries += own.entries;
    ++card_.samples;
    if (Gallery::wants(sample, data.size())) keep_example(data.row(sample), own);
  }

  Comparison compare(Index sample, std::span<const double> probabilities) const {
    const Index classes = task.classes.count();
    if (task.has_many_labels())
      return compare_labels(known_targets(sample), probabilities, classes);
    std::vector<double> mask = Segmentation::classes_of(task, data.targets, data.row(sample));
    mark_weightless(sample, mask, static_cast<double>(classes));
    return compare_classes(std::move(mask), probabilities, classes);
  }

  /// What lies under the pixels of a row's mask, as far as that is known.
  Thumbnail backdrop(Index row, Index slice) const {
    const Shape sides = data.targets.shape_of(row).spatial();
    const Field input = data.inputs.row(row);
    const Field under = Field::blank(
        1, sides.with(task.geometry.is_tied() ? input.shape.channels() : 1), input.type);
    const std::size_t bytes = under.row_bytes() / sides.size();
    for (Index pixel = 0; task.geometry.is_tied() && pixel < sides.size(); ++pixel) {
      const Index place = task.geometry.input_pixel(pixel, input.shape);
      std::copy_n(&input.memory.bytes()[place * bytes], bytes,
                  &under.memory.bytes()[pixel * bytes]);
    }
    return Thumbnail::of_row(under, 0, {Gallery::kSide, slice});
  }

  void keep_example(Index row, const Comparison& comparison) {
    const auto& [own, entries, mask, predicted] = comparison;
    const Index depth = as_image(data.targets.shape_of(row)).depth;
    const Index slice = fullest_slice(mask, depth);
    const Index of_input =
        (2 * slice + 1) * as_image(data.inputs.shape_of(row)).depth / (2 * depth);
    const Thumbnail input = Thumbnail::of_row(data.inputs, row, {Gallery::kSide, of_input});
    const Thumbnail under = task.geometry.is_plain() ? input : backdrop(row, slice);
    std::string note =
        fmt::format("Its Dice is {}.", page::percent(macro_average(own, &ClassCount::f1), 1));
    if (depth > 1) note += fmt::format(" This is slice {} of {}, counted from 0.", slice, depth);
    const Thumbnail target = under.tinted(mask);
    card_.gallery.add(Gallery::Example{
        row, note, {input.png(), target.png(), under.tinted(predicted).png()}, target.has_gaps()});
  }

  std::vector<Json> conclude(const Group& group, Scores& scores) override {
    const ClassCounts all = card_.counts.summed(group);
    scores[kAccuracy] = MaskScorecard::accuracy(all, group.sum(card_.entries));
    scores[kIou] = macro_average(all, &ClassCount::iou);
    scores[kDice] = macro_average(all, &ClassCount::f1);
    if (task.picks_a_class()) {
      scores[kForegroundIou] = macro_average(std::span(all).subspan(1), &ClassCount::iou);
      scores[kForegroundDice] = macro_average(std::span(all).subspan(1), &ClassCount::f1);
    }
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
