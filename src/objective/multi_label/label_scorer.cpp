#include "objective/multi_label/label_scorecard.hpp"
#include "objective/multi_label/multi_label.hpp"
#include "objective/scorer.hpp"
#include "objective/segmentation/mask_scorer.hpp"
#include "objective/separation.hpp"

namespace covey {
namespace {

class LabelScorer final : public Scorer {
 public:
  LabelScorer(const Objective& of, const Dataset& on)
      : Scorer(of, on), separation_(task.outputs()) {
    card_.labels = task.classes.names;
    card_.counts.resize(task.outputs());
  }

 private:
  void judge(Index sample, std::span<const double> probabilities) override {
    ++card_.samples;
    const std::vector<double> bits = known_targets(sample);
    for (Index label = 0; label < std::ssize(bits); ++label) {
      if (std::isnan(bits[label])) continue;
      const bool is_there = MultiLabel::is_there(bits[label]);
      card_.counts[label].count(is_there, MultiLabel::is_there(probabilities[label]));
      separation_.add(label, is_there, probabilities[label]);
      ++entries_;
    }
  }

  std::vector<Json> conclude(const Group& group, Scores& scores) override {
    const ClassCounts all = card_.counts.summed(group);
    const std::vector<Separation::Result> separations = separation_.results(group);
    scores[kAccuracy] = 1 - all.total().mistakes() / group.sum(entries_);
    scores[kF1] =
        macro_average(all, [](const ClassCount& one) { return one.correct > 0 ? one.f1() : 0; });
    scores[kAuc] = macro_average(separations, &Separation::Result::auc);
    scores[kAveragePrecision] = macro_average(separations, &Separation::Result::average_precision);
    std::vector<Json> each;
    each.reserve(all.size());
    for (std::size_t label = 0; const auto& [auc, precision] : separations) {
      each.push_back(
          all[label++].json().with(Json::object({{"auc", auc}, {"average_precision", precision}})));
    }
    return each;
  }

  std::unique_ptr<Scorecard> own_card() const override {
    auto card = std::make_unique<LabelScorecard>(card_);
    card->roc = separation_.curves();
    return card;
  }

  LabelScorecard card_;
  Separation separation_;
  double entries_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> MultiLabel::scorer(const Dataset& data) const {
  if (task().is_per_pixel()) return mask_scorer(*this, data);
  return std::make_unique<LabelScorer>(*this, data);
}

}  // namespace covey
