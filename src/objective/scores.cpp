#include "objective/scores.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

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

}  // namespace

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
  std::array<std::string_view, kScores.size()> names;
  std::ranges::transform(kScores, names.begin(), &ScoreKind::name);
  std::string plain = lowercase(name);
  std::ranges::replace(plain, '-', '_');
  const std::size_t start = plain.starts_with("val_") ? 4 : 0;
  for (std::size_t at = start; at < plain.size(); ++at) {
    const auto* found = std::ranges::find(names, std::string_view(plain).substr(at));
    if (found == names.end() || (at > start && plain[at - 1] != '_')) continue;
    return kScores.at(found - names.begin())
        .of(at > start ? name.substr(start, at - 1 - start) : "");
  }
  return kScores.at(choose(plain.substr(start), names, what));
}

Scores::Scores(const Json& object, std::string_view prefix)
    : samples(object.integer_at(std::string(prefix) + "samples").value_or(0)) {
  for (const Json& name : object.at("outputs").items())
    outputs_.push_back(name.string().value_or(""));
  for (const ScoreKind& kind : kinds()) {
    if (const std::optional<double> value = object.at(kind.key(prefix)).number())
      (*this)[kind] = *value;
  }
}

// A name alone does not tell the Dice of an output "foreground" from the foreground Dice.
double Scores::operator[](const ScoreKind& kind) const {
  auto found = values_.find({kind.output, kind.index});
  if (found == values_.end() && !outputs_.empty()) {
    found = std::ranges::find(values_, kind.key(), [](const auto& entry) {
      return kScores.at(entry.first.second).of(entry.first.first).key();
    });
  }
  return found == values_.end() ? NAN : found->second;
}

double& Scores::operator[](const ScoreKind& kind) {
  if (!kind.output.empty() && std::ranges::count(outputs_, kind.output) == 0)
    outputs_.push_back(kind.output);
  return values_.try_emplace({kind.output, kind.index}, NAN).first->second;
}

void Scores::add(const std::string& output, const Scores& own, double loss_weight) {
  const double total = (values_.empty() ? 0 : (*this)[kLoss]) + (loss_weight != 0 ? own[kLoss] : 0);
  samples = own.samples;
  for (const ScoreKind& kind : kScores) (*this)[kind.of(output)] = own[kind];
  if (loss_weight != 0) (*this)[kLoss.of(output)] /= loss_weight;
  (*this)[kLoss] = total;
}

std::vector<ScoreKind> Scores::kinds() const {
  if (outputs_.empty()) return {kScores.begin(), kScores.end()};
  std::vector<ScoreKind> all{kLoss};
  for (const std::string& output : outputs_) {
    for (const ScoreKind& kind : kScores) all.push_back(kind.of(output));
  }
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
  for (const ScoreKind& kind : this->kinds()) {
    if (std::ranges::count(kinds, kind.of("")) == 0 || (!kind.output.empty() && !has(kind)))
      continue;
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
  std::ranges::copy_if(any.kinds(), std::back_inserter(kinds),
                       [](const ScoreKind& kind) { return !kind.output.empty(); });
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
