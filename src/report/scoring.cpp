#include "report/scoring.hpp"

#include <cmath>

#include "base/error.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/reading_memo.hpp"
#include "report/run_record.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

/// A run's latest weights.
struct Latest {
  std::string file;  ///< which stays the same while the run goes on
  Index step = 0;
  bool has_validation = false;
  bool has_own_loss = false;  ///< and so no scores in detail
};

Latest find_latest(const Group& group, const std::string& folder, bool best) {
  Latest latest;
  group.on_chief([&] {
    const std::string file = weights_file(folder, best);
    const Snapshot snapshot = read_snapshot(file, Check::arrays);
    latest = {file, snapshot.progress.step, !snapshot.provenance.validation_data.empty(),
              snapshot.description.outputs.have_roles()};
  });
  group.broadcast(latest.file);
  latest.has_validation = group.broadcast_value(latest.has_validation);
  latest.has_own_loss = group.broadcast_value(latest.has_own_loss);
  latest.step = group.broadcast_value(latest.step);
  return latest;
}

std::unique_ptr<Scorecard> score(const Group& group, const TrainedModel& model,
                                 const SampleSet& data, std::optional<Index> batch_size,
                                 Index step) {
  enter_phase(Phase::evaluating, 0);
  const Evaluation evaluation = model.evaluator(data, batch_size).score();
  group.agree([&] {
    if (std::isfinite(evaluation.scores[kLoss])) return;
    fail("the model's loss on the {} images is infinite", data.name);
  });
  std::unique_ptr<Scorecard> card = evaluation.scorer->card(group);
  if (card) card->step = step;
  return card;
}

/// Loads the run's data again, from where its settings say.
Problem reload(const Group& group, const std::string& folder, const TrainedModel& model) {
  const Snapshot heading = model.heading();
  const Provenance& run = heading.provenance;
  TrainSettings settings;
  group.agree([&] { settings = read_settings(folder); });
  settings.model_file = heading.description.model;
  settings.edition = run.edition;
  settings.reading.accepted.add_all();
  settings.reading.memo = std::make_shared<ReadingMemo>(folder);
  Problem problem = load_problem(group, settings, Lineage::of_stored(heading));
  group.agree([&] {
    const std::optional<SampleSet>& data = problem.validation;
    if (data && fingerprint(*data) == run.validation_data &&
        (run.validation_digest.empty() || digest({}, *data) == run.validation_digest)) {
      return;
    }
    refuse("{} no longer holds the samples that the run was scored on",
           settings.val.empty() ? settings.data : settings.val);
  });
  return problem;
}

}  // namespace

CardOrExcuse latest_card(const Device& device, const Inference& request, const Problem* loaded,
                         Log& log) {
  const std::string& folder = request.run;
  const Group& group = device.group;
  CardOrExcuse scores;
  group.on_chief([&] { scores.card = read_scorecard(folder); });
  try {
    const Latest latest = find_latest(group, folder, request.best);
    if (latest.has_own_loss) return {};
    if (!latest.has_validation) return {{}, kNoValidation};
    if (group.broadcast_value(scores.card && scores.card->step == latest.step)) return scores;
    const TrainedModel model(device, latest.file, false, log, request.exactness);
    const Problem problem = loaded != nullptr ? *loaded : reload(group, folder, model);
    return {score(group, model, *problem.validation, request.batch_size, latest.step), ""};
  } catch (const AgreedError& error) {
    log.warn(fmt::format("the latest weights cannot be scored: {}", error.what()));
    scores.excuse = error.what();
    return scores;
  }
}

CardOrExcuse card_on(const Device& device, const Inference& inference, Log& log) {
  const Latest latest = find_latest(device.group, inference.run, inference.best);
  if (latest.has_own_loss)
    throw AgreedError(Status::usage,
                      "a model that brings its own loss has no scores in detail; covey eval gives "
                      "its loss and metrics on --data");
  const TrainedModel model(device, latest.file, false, log, inference.exactness);
  SampleSet data = model.load(inference.data, Wanted::inputs_and_targets, log);
  data.name = fmt::format("{} {}", title_of(inference.data.path), data.name);
  return {score(device.group, model, data, inference.batch_size, latest.step), ""};
}

}  // namespace covey
