#include "formats/progress.hpp"

#include "base/checksum.hpp"
#include "formats/input_description.hpp"

namespace covey {
namespace {

/// Calls `visit(name, number)` for each that is stored. The progress has a tally for each trained
/// output.
template <class Visit>
void for_each_number(Progress& progress, const Visit& visit) {
  visit("step", progress.step);
  visit("epoch", progress.epoch);
  visit("epoch_seconds", progress.seconds);
  visit("best_epoch", progress.best_epoch);
  visit("best_val_loss", progress.best_loss);
  visit("best_score", progress.best_score);
  visit("plateau_least_badness", progress.plateau.least_badness);
  visit("plateau_idle_epochs", progress.plateau.idle_epochs);
  visit("plateau_cuts", progress.plateau.cuts);
  visit("val_samples", progress.validation.samples);
  for (const auto& [when, tallies] :
       {std::pair("epoch_", &progress.current), {"train_", &progress.train}}) {
    for (auto& [name, loss_weight, tally, is_metric] : tallies->outputs) {
      const std::string prefix = when + (name.empty() ? "" : name + '_');
      visit(prefix + "loss_sum", tally.terms);
      visit(prefix + "loss_weight", tally.weight);
      visit(prefix + "dice_sum", tally.dice);
      visit(prefix + "correct", tally.correct);
      visit(prefix + "judged", tally.judged);
      visit(prefix + "samples", tally.samples);
    }
  }
}

std::string set_rate_key(std::size_t group) { return fmt::format("set_rate_{}", group); }

constexpr const char* kOwnScores = "own_scores";

/// The model's, and those that a script has added.
std::vector<ScoreKind> validation_kinds(const Attributes& attributes, const Outputs& outputs) {
  std::vector<ScoreKind> kinds = outputs.scores();
  std::string spellings;
  if (attributes.has(kOwnScores)) attributes.get(kOwnScores, spellings);
  for (const Json& spelling : Json::parse_foreign(spellings, attributes.file).items())
    kinds.push_back(ScoreKind::own(spelling.string().value_or("")));
  return kinds;
}

Progress with_tallies(Progress progress, const Outputs& outputs) {
  for (Tallies* tallies : {&progress.current, &progress.train}) {
    if (tallies->outputs.empty()) *tallies = outputs.blank_tallies();
  }
  return progress;
}

}  // namespace

Fingerprint Fingerprint::of(const NamedArrays& weights) {
  Checksum checksum;
  for (const auto& [name, array] : weights) {
    checksum.add(std::span<const char>(name));
    checksum.add(std::span<const float>(array.values));
  }
  return {checksum.value()};
}

std::string Fingerprint::text() const { return fmt::format("{:08x}", checksum); }

void store(const Progress& progress, const Outputs& outputs, Attributes& attributes) {
  Progress whole = with_tallies(progress, outputs);
  for_each_number(whole, [&](const std::string& name, auto value) { attributes.set(name, value); });
  for (std::size_t group = 0; group < progress.set_rates.size(); ++group)
    attributes.set(set_rate_key(group), progress.set_rates[group]);
  for (const ScoreKind& kind : kinds_in({&progress.validation, 1}))
    attributes.set(kind.key("val_"), progress.validation[kind]);
  const Json own_scores = progress.validation.json().at("metrics");
  if (!own_scores.items().empty()) attributes.set(kOwnScores, own_scores.text());
  if (progress.is_ended) attributes.set("ended", Index{1});
}

Progress progress_in(const Attributes& attributes, const Outputs& outputs) {
  Progress progress = with_tallies({}, outputs);
  for_each_number(progress,
                  [&](const std::string& name, auto& value) { attributes.get(name, value); });
  progress.is_ended = attributes.has("ended");
  for (std::size_t group = 0; attributes.has(set_rate_key(group)); ++group)
    attributes.get(set_rate_key(group), progress.set_rates.emplace_back());
  for (const ScoreKind& kind : validation_kinds(attributes, outputs)) {
    progress.validation[kind] = NAN;
    if (attributes.has(kind.key("val_")))
      attributes.get(kind.key("val_"), progress.validation[kind]);
  }
  return progress;
}

void broadcast(const Group& group, Progress& progress, const Outputs& outputs) {
  Attributes attributes;
  store(progress, outputs, attributes);
  broadcast(group, attributes.lists);
  const Fingerprint fingerprint = group.broadcast_value(progress.fingerprint);
  progress = progress_in(attributes, outputs);
  progress.fingerprint = fingerprint;
}

}  // namespace covey
