#include "objective/scores.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace covey {
namespace {

template <class Test>
std::string text_of(const Scores& scores, const Test& is_wanted) {
  std::vector<std::string> parts;
  for (const ScoreKind& kind : kScores) {
    if (!scores.has(kind) || !is_wanted(kind)) continue;
    parts.push_back(fmt::format("{} {}", kind.name, kind.text(scores[kind])));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string ScoreKind::text(double value) const {
  if (scale == Scale::share) return fmt::format("{:.2f}%", 100 * value);
  if (scale == Scale::decibels) return fmt::format("{:.2f} dB", value);
  const bool would_vanish = value != 0 && std::abs(value) < 5e-4;
  return would_vanish ? fmt::format("{:.1e}", value) : fmt::format("{:.4f}", value);
}

double ScoreKind::badness(double value) const {
  return std::isnan(value) ? INFINITY : scale == Scale::error ? value : -value;
}

ScoreKind score_called(const std::string& name, std::string_view what) {
  std::array<std::string_view, kScores.size()> names;
  std::ranges::transform(kScores, names.begin(), &ScoreKind::name);
  std::string plain = lowercase(name);
  std::ranges::replace(plain, '-', '_');
  return kScores.at(choose(plain.starts_with("val_") ? plain.substr(4) : plain, names, what));
}

Scores::Scores() { values_.fill(NAN); }

Scores::Scores(const Json& object, std::string_view prefix)
    : samples(object.integer_at(std::string(prefix) + "samples").value_or(0)) {
  for (const ScoreKind& kind : kScores) {
    values_[kind.index] = object.at(kind.key(prefix)).number().value_or(NAN);
  }
}

bool Scores::has(const ScoreKind& kind) const { return !std::isnan((*this)[kind]); }

// Most pixels and most of many labels are background, so their accuracy says little.
ScoreKind Scores::usual_rank() const {
  return has(kAccuracy) && !has(kIou) && !has(kAveragePrecision) ? kAccuracy : kLoss;
}

std::string Scores::text() const {
  return text_of(*this, [](const ScoreKind& /*kind*/) { return true; });
}

std::string Scores::brief(const ScoreKind& also) const {
  return text_of(*this, [&](const ScoreKind& kind) { return kind.is_brief || kind == also; });
}

Json Scores::json(std::string_view prefix, std::span<const ScoreKind> kinds) const {
  Json all = Json::object({});
  for (const ScoreKind& kind : kinds) {
    all = all.with(Json::object({{kind.key(prefix), (*this)[kind]}}));
  }
  return all;
}

Json Scores::counted_json(std::string_view prefix) const {
  return json(prefix).with(Json::object({{std::string(prefix) + "samples", samples}}));
}

ScoreOrder::ScoreOrder(std::span<const Scores> all, const std::optional<ScoreKind>& monitor) {
  const bool are_classifiers = std::ranges::all_of(
      all, [](const Scores& one) { return !one.exist() || one.usual_rank() == kAccuracy; });
  shown_.push_back(monitor.value_or(are_classifiers ? kAccuracy : kLoss));
  for (const ScoreKind& kind : kinds_in(all)) {
    if (kind.is_brief && kind != first()) shown_.push_back(kind);
  }
}

std::pair<double, double> ScoreOrder::operator()(const Scores& scores) const {
  return {first().badness(scores[first()]), kLoss.badness(scores[kLoss])};
}

std::vector<ScoreKind> kinds_in(std::span<const Scores> all) {
  std::vector<ScoreKind> kinds;
  std::ranges::copy_if(kScores, std::back_inserter(kinds), [&](const ScoreKind& kind) {
    return std::ranges::any_of(all, [&](const Scores& one) { return one.has(kind); });
  });
  return kinds;
}

std::vector<ScoreKind> further_kinds_in(std::span<const Scores> all) {
  std::vector<ScoreKind> kinds = kinds_in(all);
  std::erase_if(kinds, [](const ScoreKind& kind) { return kind.index < kBasicScores.size(); });
  return kinds;
}

}  // namespace covey
