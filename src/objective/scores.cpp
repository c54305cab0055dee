#include "objective/scores.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cluster/group.hpp"

namespace covey {

std::string ScoreKind::text(double value) const {
  return is_share ? fmt::format("{:.2f}%", 100 * value) : fmt::format("{:.4f}", value);
}

double ScoreKind::badness(double value) const {
  return std::isnan(value) ? INFINITY : higher_is_better ? -value : value;
}

Scores::Scores() { values_.fill(NAN); }

Scores::Scores(const Json& object, std::string_view prefix) {
  for (const ScoreKind& kind : kScores) {
    values_[kind.index] = object.at(kind.key(prefix)).number().value_or(NAN);
  }
}

bool Scores::exist() const { return !std::isnan((*this)[kLoss]); }

std::array<double, kRankedScores.size()> Scores::rank_key() const {
  std::array<double, kRankedScores.size()> key{};
  std::ranges::transform(kRankedScores, key.begin(),
                         [&](const ScoreKind& kind) { return kind.badness((*this)[kind]); });
  return key;
}

std::string Scores::text() const {
  std::vector<std::string> parts;
  for (const ScoreKind& kind : kScores) {
    const double value = (*this)[kind];
    if (!std::isnan(value)) parts.push_back(fmt::format("{} {}", kind.name, kind.text(value)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Json Scores::json(std::string_view prefix) const {
  Json all = Json::object({});
  for (const ScoreKind& kind : kScores) {
    all = all.with(Json::object({{kind.key(prefix), (*this)[kind]}}));
  }
  return all;
}

Tally Tally::of(std::span<const ScoreKind> kinds, std::span<const double> rows) {
  const std::size_t count = rows.size() / kinds.size();
  Tally tally{.samples = static_cast<double>(count)};
  tally.totals.fill(NAN);
  for (std::size_t column = 0; column < kinds.size(); ++column) {
    double& sum = tally.totals[kinds[column].index] = 0;
    for (std::size_t row = 0; row < count; ++row) sum += rows[row * kinds.size() + column];
  }
  return tally;
}

Scores Tally::means() const {
  Scores scores;
  for (const ScoreKind& kind : kScores) scores[kind] = mean(kind);
  return scores;
}

Json Tally::json(std::string_view prefix) const {
  return means().json(prefix).with(
      Json::object({{std::string(prefix) + "samples", static_cast<Index>(samples)}}));
}

Tally& Tally::operator+=(const Tally& more) {
  for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += more.totals[i];
  samples += more.samples;
  return *this;
}

void Tally::sum_over(const Group& group, std::span<double> others) {
  std::vector<double> all(totals.begin(), totals.end());
  all.push_back(samples);
  all.insert(all.end(), others.begin(), others.end());
  group.sum(all);
  std::copy_n(all.begin(), totals.size(), totals.begin());
  samples = all[totals.size()];
  std::ranges::copy(std::span(all).last(others.size()), others.begin());
}

}  // namespace covey
