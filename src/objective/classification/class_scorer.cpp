#include "objective/classification/class_scorecard.hpp"
#include "objective/classification/classification.hpp"
#include "objective/probabilities.hpp"
#include "objective/scorer.hpp"
#include "objective/separation.hpp"
#include "page/thumbnail.hpp"

namespace covey {
namespace {

class ClassScorer final : public Scorer {
 public:
  ClassScorer(const Objective& of, const Dataset& on)
      : Scorer(of, on), counts_(task.classes.count()), separation_(task.classes.count()) {}

 private:
  /// The AUC keeps every probability, which for very many classes would take too much memory.
  static constexpr Index kMostProbabilities = Index{1} << 28;

  void judge(Index sample, std::span<const double> probabilities) override {
    const Index row = data.row(sample), classes = task.classes.count();
    const Index label = Classification::class_of(data.targets, row);
    if (label < 0) return;
    const Index prediction = index_of_largest(probabilities);
    counts_.count(label, prediction);
    ++card_.confusion[{label, prediction}];
    if (prediction != label) {
      const double loss =
          -std::log(std::max(probabilities[label], std::numeric_limits<double>::min()));
      card_.mistakes.push_back({row, label, prediction, probabilities[prediction], loss});
    }
    if (data.size() * classes > kMostProbabilities) return;
    // Of two classes, the first would only repeat the second.
    for (Index c = classes == 2 ? 1 : 0; c < classes; ++c)
      separation_.add(c, c == label, probabilities[c]);
  }

  std::vector<Json> conclude(const Group& group, Scores& scores) override {
    const ClassCounts all = counts_.summed(group);
    std::vector<Separation::Result> separations = separation_.results(group);
    if (all.size() == 2) separations[0] = separations[1];
    scores[kAccuracy] = all.total().recall();
    scores[kBalancedAccuracy] = macro_average(all, &ClassCount::recall);
    scores[kF1] = macro_average(all, &ClassCount::f1);
    scores[kAuc] = macro_average(separations, &Separation::Result::auc);
    std::vector<Json> each;
    each.reserve(all.size());
    for (std::size_t c = 0; c < all.size(); ++c) {
      each.push_back(all[c].json().with(Json::object({{"auc", separations[c].auc}})));
    }
    return each;
  }

  std::unique_ptr<Scorecard> own_card() const override {
    auto card = std::make_unique<ClassScorecard>(card_);
    card->classes = task.classes.names;
    card->roc = separation_.curves();
    card->keep_worst_mistakes();
    for (ClassScorecard::Mistake& mistake : card->mistakes) {
      mistake.png = Thumbnail::of_row(data.inputs, mistake.index, {}).png();
    }
    return card;
  }

  ClassCounts counts_;
  Separation separation_;
  ClassScorecard card_;
};

}  // namespace

std::unique_ptr<Scorer> Classification::scorer(const Dataset& data) const {
  return std::make_unique<ClassScorer>(*this, data);
}

}  // namespace covey
