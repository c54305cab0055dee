#include "train/leaks.hpp"

#include "data/source.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

/// Runs of the first edition have none, but their data can be recognised whole.
Witnesses witnesses_of_start(const Group& group, const Problem& problem, const DataFile& file) {
  const Provenance& run = problem.start.origin.provenance;
  if (!run.witnesses.empty() || run.train_data.empty()) return run.witnesses;
  const std::optional<Division> theirs = divided_as(group, run, file, problem.objective());
  return theirs ? witnesses_of(theirs->first) : Witnesses();
}

}  // namespace

void refuse_leaks(const Group& group, const Problem& problem, const DataFile& file,
                  const std::optional<Split>& other, const TrainSettings& settings) {
  std::vector<Split> splits;
  for (const std::string& name : file.splits()) {
    if (name != "root" || file.splits().size() == 1) splits.push_back({file, name});
  }
  if (other &&
      other->file.source().sources(other->name) != file.source().sources(splits.front().name))
    splits.push_back(*other);
  require_apart(group, splits, settings);

  if (!problem.validation || !problem.validation->review.checksums) return;
  const Witnesses seen = witnesses_of_start(group, problem, file);
  group.agree([&] {
    // Whoever scores on the training data knows that the model has seen it.
    if (!is_witnessed(*problem.validation, seen) ||
        (other && is_witnessed(*problem.validation, witnesses_of(problem.train))))
      return;
    settings.reading.accepted.confirmed(
        Risk::seen,
        fmt::format("{} was trained on samples that this run is scored on, so its scores "
                    "would flatter it. Start from weights that have not seen them{}",
                    settings.init.empty() ? settings.model : "--init " + settings.init,
                    settings.folds ? "" : ", or hold out as that run did, with the same --seed"));
  });
}

}  // namespace covey
