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

class MaskScorer final : public Scorer {
 public:
  MaskScorer(const Objective& of, const Dataset& on)
      : Scorer(of, on), classes_(task.classes.count()) {
    card_.classes = task.classes.names;
    card_.counts.resize(classes_);
  }

 private:
  void judge(Index sample, std::span<const double> probabilities) override {
    const std::vector<double> mask = data.targets.numbers(data.row(sample));
    const std::vector<double> predicted = likeliest_classes(probabilities, classes_);
    ClassCounts own(classes_);
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const auto actual = static_cast<Index>(mask[i]);
      if (actual < classes_) own.count(actual, static_cast<Index>(predicted[i]));
    }
    card_.counts.add(own);
    ++card_.samples;
    if (Gallery::wants(sample, data.size())) keep_example(data.row(sample), mask, predicted, own);
  }

  void keep_example(Index row, std::vector<double> mask, std::span<const double> predicted,
                    const ClassCounts& own) {
    std::ranges::replace(mask, static_cast<double>(classes_), 0);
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
    scores[kAccuracy] = all.total().recall();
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

  Index classes_;
  MaskScorecard card_;
};

}  // namespace

std::unique_ptr<Scorer> Segmentation::scorer(const Dataset& data) const {
  return std::make_unique<MaskScorer>(*this, data);
}

}  // namespace covey
