#include "objective/tally.hpp"

#include "cluster/group.hpp"

namespace covey {
namespace {

/// In the order of op::LossSums.
constexpr std::array<double Tally::*, Tally::kCount + 1> kFields{
    &Tally::terms, &Tally::weight, &Tally::dice, &Tally::correct, &Tally::judged, &Tally::samples};

}  // namespace

Tally Tally::of(std::span<const double> sums, Index samples) {
  Tally tally{{}, static_cast<double>(samples)};
  for (std::size_t i = 0; i < sums.size(); ++i) tally.*kFields[i % kCount] += sums[i];
  return tally;
}

Scores Tally::scores() const {
  Scores scores;
  scores.samples = static_cast<Index>(samples);
  scores[kLoss] = loss();
  scores[kAccuracy] = correct / judged;
  return scores;
}

Tally& Tally::operator+=(const Tally& more) {
  for (const auto field : kFields) this->*field += more.*field;
  return *this;
}

Scores Tallies::scores() const {
  Scores scores;
  for (const auto& [name, loss_weight, tally, is_metric] : outputs) {
    if (is_metric) {
      scores[ScoreKind::own(name)] = tally.loss();
    } else {
      scores.add(name, tally.scores(), loss_weight);
    }
  }
  return scores;
}

Tallies& Tallies::operator+=(const Tallies& more) {
  if (outputs.empty()) return *this = more;
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].tally += more.outputs[i].tally;
  return *this;
}

Tallies Tallies::total(const Group& group, std::span<const Tallies> rows,
                       std::span<double> others) {
  std::vector<double> all(others.begin(), others.end());
  for (const Tallies& row : rows) {
    for (const OfOutput& output : row.outputs) {
      for (const auto field : kFields) all.push_back(output.tally.*field);
    }
  }
  group.sum(all);
  std::copy_n(all.begin(), others.size(), others.begin());

  Tallies total = rows.front();
  for (OfOutput& output : total.outputs) output.tally = {};
  for (std::size_t i = 0; const double value : std::span(all).subspan(others.size())) {
    total.outputs[i / kFields.size() % total.outputs.size()].tally.*kFields[i % kFields.size()] +=
        value;
    ++i;
  }
  return total;
}

}  // namespace covey
