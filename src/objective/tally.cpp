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

Tally Tally::total(const Group& group, std::span<const Tally> rows, std::span<double> others) {
  std::vector<double> all(others.begin(), others.end());
  for (const Tally& row : rows) {
    for (const auto field : kFields) all.push_back(row.*field);
  }
  group.sum(all);
  std::copy_n(all.begin(), others.size(), others.begin());
  Tally total;
  for (std::size_t i = 0; const double value : std::span(all).subspan(others.size()))
    total.*kFields[i++ % kFields.size()] += value;
  return total;
}

}  // namespace covey
