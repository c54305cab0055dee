#include "train/leaks.hpp"

#include "data/source.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

/// Runs of the first edition have none, but their data can be recognised whole.
Witnesses witnesses_of_start(const Group& group, const Problem& problem, const FieldFiles& files) {
  const Provenance& run = problem.start.origin.provenance;
  if (!run.witnesses.empty() || run.train_data.empty()) return run.witnesses;
  const std::optional<Division> theirs = divided_as(group, run, files, problem.outputs());
  return theirs ? witnesses_of(theirs->first) : Witnesses();
}

/// Those of the training data's file, and that of --val if it is another.
std::vector<Split> all_of(const Splits& splits) {
  const DataFile& file = splits.train.files.lead();
  std::vector<Split> all;
  for (const std::string& name : file.splits()) {
    if (name != "root" || file.splits().size() == 1) all.push_back({file, name});
  }
  const auto sources = [](const Split& split) { return split.file.source().sources(split.name); };
  if (splits.scored && sources(*splits.scored) != sources(splits.train.lead()) &&
      &splits.scored->file != &file)
    all.push_back(*splits.scored);
  return all;
}

void refuse_what_was_seen(const std::string& what, const Provenance& start,
                          const TrainSettings& settings) {
  const bool can_match = start.validation_name == "held-out" && !settings.folds;
  settings.reading.accepted.confirmed(
      Risk::seen,
      fmt::format(
          "{} was trained on {} that this run is scored on, so its scores would flatter it. "
          "Start from weights that have not seen them{}",
          settings.init.empty() ? settings.model : "--init " + settings.init, what,
          can_match ? ", or hold out as that run did, with the same --seed" : ""));
}

}  // namespace

void check_for_leaks(const Group& group, Problem& problem, const Splits& splits,
                     const TrainSettings& settings) {
  require_apart(group, all_of(splits), settings);
  const Provenance& start = problem.start.origin.provenance;
  problem.group_witnesses = witnesses_of(group_names(splits.train.lead(), problem.train, settings),
                                         start.group_witnesses);
  if (!splits.scored || !problem.validation->lead().review.checksums) return;

  SampleSet& scored = *problem.validation;
  // Whoever scores on the training data has asked for a score of what the model has seen.
  if (!holds_out(settings) && is_witnessed(scored, witnesses_of(problem.train))) {
    scored.inputs.front().notes.push_back(
        fmt::format("the {} data repeats training samples, so its scores are not those of new ones",
                    scored.name));
    return;
  }
  const Witnesses seen = witnesses_of_start(group, problem, splits.train.files);
  const std::vector<std::string> groups = group_names(*splits.scored, scored, settings);
  group.agree([&] {
    if (is_witnessed(scored, seen)) refuse_what_was_seen("samples", start, settings);
    if (is_witnessed(groups, start.group_witnesses))
      refuse_what_was_seen("groups of the same names as some", start, settings);
  });
}

}  // namespace covey
