#include "api/bridge.hpp"
#include "cluster/launch/signals.hpp"
#include "report/reported_training.hpp"

namespace covey::v1 {
namespace {

Run run_of(const covey::Group& ranks, const Options& options) {
  Run run;
  set_options(ranks, "train", options,
              options_of(run) + covey::Options{option::text({"out"}, run.folder)});
  ranks.agree([&] {
    if (run.settings.data.empty()) refuse("covey::train: data is missing");
    if (run.folder.empty()) refuse("covey::train: out is missing");
    complete(run.settings);
  });
  return run;
}

}  // namespace

bool train(const Group& group, const Options& options,
           const std::function<bool(const Epoch&)>& after_epoch) {
  const covey::Group& ranks = detail::Access::state(group).ranks;
  Process& process = *detail::Access::state(group).process;
  return serve(Phase::loading, [&] {
    Run run = run_of(ranks, options);
    run.after_epoch = [&](const Progress& progress) {
      enter_phase(Phase::program, 0);
      const Epoch epoch{progress.epoch, score_of(progress.train.scores()),
                        score_of(progress.validation)};
      return ranks.max(!after_epoch || after_epoch(epoch) ? 0 : 1) == 0;
    };
    resume_stop_polling();
    Log log = warnings_of(ranks);
    prepare(ranks, run.folder, run);
    const Problem problem = load_problem(ranks, run.settings, run.input);
    describe(problem, log);  // for its warnings
    const Outcome outcome =
        train_with_reports(open_device(ranks, process.resources, log), problem, run, log);
    if (outcome.status == Status::done) return true;
    if (!stop_reason(ranks).empty()) process.interrupted = true;
    return false;
  });
}

}  // namespace covey::v1
