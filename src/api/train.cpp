#include "api/samples.hpp"
#include "cluster/launch/signals.hpp"
#include "report/reported_training.hpp"
#include "run/overwriting.hpp"

namespace covey::v1 {
namespace {

using AfterEpoch = std::function<bool(const Epoch&)>;

/// `add_data` completes the settings that the options have given.
Run run_of(const covey::Group& ranks, const Options& options,
           const std::function<void(TrainSettings&)>& add_data) {
  Run run;
  set_options(ranks, "train", options,
              options_of(run) + covey::Options{option::text({"out"}, run.folder)});
  ranks.agree([&] {
    add_data(run.settings);
    if (run.folder.empty()) refuse("covey::train: out is missing");
  });
  return run;
}

bool train_run(const Group& group, Run run, const AfterEpoch& after_epoch) {
  const covey::Group& ranks = detail::Access::state(group).ranks;
  Process& process = *detail::Access::state(group).process;
  run.after_epoch = [&](const Progress& progress) {
    enter_phase(Phase::program, 0);
    const Epoch epoch{progress.epoch, by_name(progress.train.scores()),
                      by_name(progress.validation)};
    return ranks.max(!after_epoch || after_epoch(epoch) ? 0 : 1) == 0;
  };
  resume_stop_polling();
  Log log = warnings_of(ranks);
  run.guard = WriteGuard(run.launch.overwrite);
  run.launch.overwrite = is_still_to_overwrite(ranks, run.launch.overwrite, run.folder + '/');
  prepare(ranks, run);
  const Problem problem = load_problem(ranks, run.settings, run.lineage);
  describe(problem, log);  // for its warnings
  const Outcome outcome =
      train_with_reports(open_device(ranks, process.resources, log), problem, run, log);
  if (outcome.status == Status::done) return true;
  if (!stop_reason(ranks).empty()) process.interrupted = true;
  return false;
}

}  // namespace

bool train(const Group& group, const Options& options, const AfterEpoch& after_epoch) {
  const auto require_data = [](const TrainSettings& settings) {
    if (settings.data.empty()) refuse("covey::train: data is missing");
  };
  return serve(Phase::loading, [&] {
    const covey::Group& ranks = detail::Access::state(group).ranks;
    return train_run(group, run_of(ranks, options, require_data), after_epoch);
  });
}

bool train(const Group& group, const Options& options, const Samples& training,
           const std::optional<Samples>& validation, const AfterEpoch& after_epoch) {
  const auto add_samples = [&](TrainSettings& settings) {
    if (!settings.data.empty() || !settings.val.empty())
      refuse("covey::train: with samples in memory, leave out the options data and val");
    settings.data = kInMemory;
    add_split(settings.reading, training, "train_");
    if (validation) add_split(settings.reading, *validation, "val_");
  };
  return serve(Phase::loading, [&] {
    const covey::Group& ranks = detail::Access::state(group).ranks;
    return train_run(group, run_of(ranks, options, add_samples), after_epoch);
  });
}

}  // namespace covey::v1
