#include "objective/scores.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

template <class Test>
std::string text_of(const Scores& scores, const Test& is_wanted) {
  std::vector<std::string> parts;
  for (const ScoreKind& kind : scores.kinds()) {
    if (!scores.has(kind) || !is_wanted(kind)) continue;
    parts.push_back(fmt::format("{} {}", kind.key(), kind.text(scores[kind])));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool is_basic(const ScoreKind& kind) { return std::ranges::count(kBasicScores, kind) > 0; }

/// The one of Covey's that the name ends in, and whose output is the rest.
std::optional<ScoreKind> known_score(std::string_view name) {
  std::string plain = lowercase(std::string(name));
  std::ranges::replace(plain, '-', '_');
  for (std::size_t at = 0; at < plain.size(); ++at) {
    const auto* found = std::ranges::find(kScores, plain.substr(at), &ScoreKind::name);
    if (found == kScores.end() || (at > 0 && plain[at - 1] != '_')) continue;
    return found->of(std::string(name.substr(0, at > 0 ? at - 1 : 0)));
  }
  return std::nullopt;
}

/// One of error, gain and plain.
ScoreKind::Scale direction_of(const std::optional<ScoreKind>& kind) {
  using Scale = ScoreKind::Scale;
  if (!kind) return Scale::plain;
  return kind->scale == Scale::error || kind->scale == Scale::plain ? kind->scale : Scale::gain;
}

constexpr std::string_view kLowest = ":min", kHighest = ":max";

bool has_direction(std::string_view name) {
  return name.ends_with(kLowest) || name.ends_with(kHighest);
}

}  // namespace

ScoreKind ScoreKind::own(std::string_view spelling) {
  const bool is_told = has_direction(spelling);
  const std::string name(spelling.substr(0, spelling.size() - (is_told ? kLowest.size() : 0)));
  const Scale told = spelling.ends_with(kLowest) ? Scale::error : Scale::gain;
  return {name, name, is_told ? told : direction_of(known_score(name)), true, "", true};
}

std::string ScoreKind::spelling() const {
  if (!is_own || scale == direction_of(known_score(name))) return key();
  return key() + std::string(scale == Scale::error ? kLowest : kHighest);
}

ScoreKind ScoreKind::of(const std::string& own) const {
  ScoreKind kind = *this;
  kind.output = own;
  return kind;
}

std::string ScoreKind::key(std::string_view prefix) const {
  return fmt::format("{}{}{}{}", prefix, output, output.empty() ? "" : "_", name);
}

std::string ScoreKind::full_title() const {
  return fmt::format("{}{}{}", title, output.empty() ? "" : " of ", output);
}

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
  const std::string start = lowercase(name.substr(0, 4));
  const std::string plain = name.substr(start == "val_" || start == "val-" ? 4 : 0);
  if (has_direction(plain)) return ScoreKind::own(plain);
  if (const std::optional<ScoreKind> kind = known_score(plain)) return *kind;
  std::array<std::string_view, kScores.size()> names;
  std::ranges::transform(kScores, names.begin(), &ScoreKind::name);
  refuse("unknown {0} '{1}'{2} Give one of {3}, or for a score of your own {1}:min or {1}:max",
         what, plain, suggestion(plain, names), fmt::join(names, ", "));
}

Scores::Scores(const Json& object, std::string_view prefix)
    : samples(object.integer_at(std::string(prefix) + "samples").value_or(0)) {
  for (const Json& name : object.at("outputs").items())
    outputs_.push_back(name.string().value_or(""));
  for (const Json& name : object.at("metrics").items())
    own_.push_back(ScoreKind::own(name.string().value_or("")));
  for (const ScoreKind& kind : kinds()) {
    if (const std::optional<double> value = object.at(kind.key(prefix)).number())
      (*this)[kind] = *value;
  }
}

double Scores::operator[](const ScoreKind& kind) const {
  const auto found = values_.find(kind.key());
  return found == values_.end() ? NAN : found->second;
}

double& Scores::operator[](const ScoreKind& kind) {
  if (!kind.output.empty() && std::ranges::count(outputs_, kind.output) == 0)
    outputs_.push_back(kind.output);
  if (kind.is_own && std::ranges::count(own_, kind) == 0) own_.push_back(kind);
  return values_.try_emplace(kind.key(), NAN).first->second;
}

void Scores::add(const std::string& output, const Scores& own, double loss_weight) {
  const double total =
      (values_.contains(kLoss.key()) ? (*this)[kLoss] : 0) + (loss_weight != 0 ? own[kLoss] : 0);
  samples = own.samples;
  for (const ScoreKind& kind : kScores) {
    if (own.has(kind) || kind == kLoss) (*this)[kind.of(output)] = own[kind];
  }
  if (loss_weight != 0) (*this)[kLoss.of(output)] /= loss_weight;
  (*this)[kLoss] = total;
}

std::vector<ScoreKind> Scores::kinds() const {
  std::vector<ScoreKind> all{kLoss};
  const auto add = [&](const ScoreKind& kind) {
    if (std::ranges::count(all, kind) + std::ranges::count(own_, kind) == 0) all.push_back(kind);
  };
  for (const std::string& output : outputs_.empty() ? std::vector<std::string>(1) : outputs_) {
    for (const ScoreKind& kind : kScores) add(kind.of(output));
  }
  all.insert(all.end(), own_.begin(), own_.end());
  return all;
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
  return text_of(*this,
                 [&](const ScoreKind& kind) { return kind.is_brief || kind.key() == also.key(); });
}

Json Scores::json(std::string_view prefix, std::span<const ScoreKind> kinds) const {
  Json all = Json::object({});
  if (!outputs_.empty())
    all = Json::object({{"outputs", Json::array({outputs_.begin(), outputs_.end()})}});
  std::vector<Json> spellings;
  std::ranges::transform(own_, std::back_inserter(spellings), &ScoreKind::spelling);
  if (!own_.empty()) all = all.with(Json::object({{"metrics", Json::array(spellings)}}));
  for (const ScoreKind& kind : this->kinds()) {
    const bool is_asked = kind.is_own || std::ranges::count(kinds, kind.of("")) > 0;
    if (!is_asked || (!kind.output.empty() && !has(kind))) continue;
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
    if (kind.is_brief && kind.key() != first().key()) shown_.push_back(kind);
  }
}

std::pair<double, double> ScoreOrder::operator()(const Scores& scores) const {
  return {first().badness(scores[first()]), kLoss.badness(scores[kLoss])};
}

std::vector<ScoreKind> kinds_in(std::span<const Scores> all) {
  std::vector<ScoreKind> found;
  Scores any;
  for (const Scores& one : all) {
    for (const ScoreKind& kind : one.kinds()) {
      if (one.has(kind) && !any.has(kind)) any[found.emplace_back(kind)] = 0;
    }
  }
  std::vector<ScoreKind> kinds(kScores.begin(), kScores.end());
  for (const ScoreKind& kind : any.kinds()) {
    if (kind.is_own) std::erase(kinds, kind);
    if (kind.is_own || !kind.output.empty()) kinds.push_back(kind);
  }
  std::erase_if(kinds, [&](const ScoreKind& kind) { return std::ranges::count(found, kind) == 0; });
  return kinds;
}

std::vector<ScoreKind> basic_kinds_in(std::span<const Scores> all) {
  std::vector<ScoreKind> kinds = kinds_in(all);
  std::erase_if(kinds, std::not_fn(is_basic));
  return kinds.empty() ? std::vector{kLoss} : kinds;
}

std::vector<ScoreKind> further_kinds_in(std::span<const Scores> all) {
  std::vector<ScoreKind> kinds = kinds_in(all);
  std::erase_if(kinds, is_basic);
  return kinds;
}

}  // namespace covey
