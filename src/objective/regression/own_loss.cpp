#include "objective/regression/own_loss.hpp"

#include "data/source.hpp"
#include "objective/regression/value_scorecard.hpp"
#include "objective/scorer.hpp"

namespace covey {
namespace {

class LossScorer final : public Scorer {
 public:
  using Scorer::Scorer;

 private:
  void judge(Index /*sample*/, std::span<const double> /*values*/) override { ++card_.samples; }
  std::vector<Json> conclude(const Group& /*group*/, Scores& /*scores*/) override { return {}; }
  std::unique_ptr<Scorecard> own_card() const override {
    return std::make_unique<ValueScorecard>(card_);
  }

  ValueScorecard card_;
};

}  // namespace

Field OwnLoss::read_targets(const Group& /*group*/, const DataFile& file,
                            const std::string& split) const {
  return Field::blank(file.source().images(split).count(), Shape{task().outputs()}, Type::u8);
}

std::unique_ptr<Scorer> OwnLoss::scorer(const Dataset& data) const {
  return std::make_unique<LossScorer>(*this, data);
}

}  // namespace covey
