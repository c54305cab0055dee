#include "train/train.hpp"

#include <array>
#include <cmath>

#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "inference/evaluator.hpp"
#include "report/journal.hpp"
#include "report/report_writing.hpp"
#include "report/training_log.hpp"
#include "run/checkpointer.hpp"
#include "runtime/trace.hpp"
#include "train/divergence.hpp"
#include "train/schedule.hpp"

namespace covey {
namespace {

/// Why the steps should pause. One rank's wish becomes that of all when a step is settled.
struct Wishes {
  bool stop = false;
  bool save = false;
};

class Loop {
 public:
  Loop(const Device& device, const Problem& problem, const Run& run, Log& log,
       Checkpointer& checkpointer, const Checkpointer::Start& start)
      : group_(device.group),
        problem_(problem),
        run_(run),
        log_(log),
        checkpointer_(checkpointer),
        journal_(device, problem, checkpointer),
        stream_(stream_of(problem, run.settings)),
        total_steps_(stream_.steps_per_epoch() * run.settings.epochs),
        stepper_(device, problem.model, problem.layout, stream_, run.settings),
        report_(problem, run, stream_.steps_per_epoch(), log, checkpointer),
        trace_(group_, run.trace),
        progress_(start.progress) {
    stepper_.load(start.state);
    if (problem.validation)
      evaluator_.emplace(device, stepper_.network(), *problem.validation, stepper_.capacity());
    // The same command again must continue, not stop where it stands.
    if (run.launch.stop_at_step > progress_.step) stop_step_ = run.launch.stop_at_step;
  }

  Outcome run() {
    checkpointer_.begin(progress_);
    report_.started(progress_);
    journal_.launched(progress_.step, run_.settings.epochs, stream_.steps_per_epoch());
    journal_.spent_on(TimeUse::planning);
    try {
      go_on();
    } catch (const AgreedError& error) {
      if (!is_divergence(error)) throw;
      journal_.diverged(progress_.step, error.what());
      write_report();
      throw;
    }
    trace_.write();
    report_.ended(progress_, finished(), stop_reason(group_));
    write_report();
    return {finished() ? Status::done : Status::stopped, progress_};
  }

 private:
  /// Until the run is finished or must stop, and all is saved.
  void go_on() {
    bool stop = false;
    do {
      RunFolder::Targets targets{.checkpoint = true};
      if (!at_epoch_end() && !finished()) stop = take_steps().stop;
      if (at_epoch_end() && !stop && !finished()) stop = !end_epoch(targets);
      stop = stop || progress_.step == stop_step_;
      targets.model = finished();
      save(targets);
    } while (!stop && !finished());
    checkpointer_.settle();
    journal_.spent_on(TimeUse::saving);
  }

  bool finished() const { return is_finished(progress_, run_.settings); }
  Index epoch_end() const { return (progress_.epoch + 1) * stream_.steps_per_epoch(); }
  bool at_epoch_end() const { return progress_.step == epoch_end(); }
  double rate(Index step) const { return learning_rate(run_.settings, step, total_steps_); }

  bool must_pause_at(Index step) const {
    const auto& every = run_.launch.checkpoint_steps;
    return step == epoch_end() || step == stop_step_ || (every && step % *every == 0);
  }

  /// Steps until something is to be saved. Each step is queued before the one ahead of it is
  /// settled, so that the backend never waits for the host.
  Wishes take_steps() {
    Wishes wishes;
    Index queued = progress_.step;
    const auto queue = [&] {
      enter_phase(Phase::training, queued + 1);
      stepper_.queue(queued, rate(queued), trace_.while_wanted());
      ++queued;
    };
    step_clock_.lap();
    for (queue(); progress_.step < queued; settle_step(wishes)) {
      if (!must_pause_at(queued) && !wishes.stop && !wishes.save) queue();
    }
    journal_.spent_on_steps();
    return wishes;
  }

  void settle_step(Wishes& wishes) {
    const LaunchSettings& launch = run_.launch;
    const bool save_due =
        !launch.checkpoint_steps && save_clock_.seconds() > launch.checkpoint_seconds;
    const Tally mine = stepper_.collect();
    // A failed write asks for a save, which is where it is thrown on all ranks.
    std::array sums{mine.loss, mine.correct, mine.samples, stop_requested() ? 1.0 : 0.0,
                    save_due || checkpointer_.failed() ? 1.0 : 0.0};
    group_.sum(sums);
    const Tally tally{sums[0], sums[1], sums[2]};
    wishes = {wishes.stop || sums[3] > 0, wishes.save || sums[4] > 0};
    if (!std::isfinite(tally.loss)) {
      journal_.spent_on_steps();
      diverged("the loss", progress_.step + 1);
    }

    progress_.current += tally;
    progress_.seconds += step_clock_.lap();
    ++progress_.step;
    report_.stepped(progress_, {tally, rate(progress_.step - 1)});
  }

  /// Scores and reports the epoch, unless a request to stop cuts that short. False means stop.
  bool end_epoch(RunFolder::Targets& targets) {
    if (evaluator_) {
      enter_phase(Phase::evaluating, progress_.step);
      stepper_.share_statistics();
      const std::optional<Tally> score = evaluator_->score(stop_requested);
      journal_.spent_on(TimeUse::validating);
      if (!score) return false;
      if (!std::isfinite(score->loss)) diverged("the validation loss", progress_.step);
      progress_.validation = *score;
      targets.best = score->mean_loss() < progress_.best_loss;
    }
    ++progress_.epoch;
    if (targets.best) {
      progress_.best_epoch = progress_.epoch;
      progress_.best_loss = progress_.validation.mean_loss();
    }
    progress_.train = std::exchange(progress_.current, {});
    report_.epoch_ended(progress_, std::exchange(progress_.seconds, 0));
    return !run_.after_epoch || run_.after_epoch(progress_);
  }

  void save(const RunFolder::Targets& targets) {
    enter_phase(Phase::saving, progress_.step);
    journal_.note_times(progress_.step);
    checkpointer_.save(stepper_, progress_, targets);
    journal_.spent_on(TimeUse::saving);
    save_clock_.lap();
  }

  void write_report() {
    enter_phase(Phase::saving, progress_.step);
    journal_.note_times(progress_.step);
    try_report(run_.folder, log_, [&] {
      write_closing_report(group_, checkpointer_, problem_, evaluator_ ? &*evaluator_ : nullptr,
                           progress_.epoch * stream_.steps_per_epoch());
    });
  }

  const Group& group_;
  const Problem& problem_;
  const Run& run_;
  Log& log_;
  Checkpointer& checkpointer_;
  Journal journal_;  ///< before the rest, whose making it times
  SampleStream stream_;
  Index total_steps_;
  Stepper stepper_;
  std::optional<Evaluator> evaluator_;
  TrainingLog report_;
  Trace trace_;
  Progress progress_;
  std::optional<Index> stop_step_;
  Stopwatch step_clock_, save_clock_;
};

}  // namespace

void recall_input(const Group& group, const std::string& folder, Run& run) {
  group.on_chief([&] {
    if (!run.input && !starts_afresh(run.launch)) run.input = input_of_run(folder);
  });
  run.input = group.broadcast_value(run.input);
}

Options launch_options(Run& run) {
  return options_of(run.launch) + Options{trace_option(run.trace)};
}

Options options_of(Run& run) { return options_of(run.settings) + launch_options(run); }

Json Outcome::json() const {
  return Json::object({{"finished", Json::boolean(status == Status::done)},
                       {"step", progress.step},
                       {"epoch", progress.epoch},
                       {"train_loss", progress.train.mean_loss()},
                       {"train_accuracy", progress.train.accuracy()},
                       {"val_loss", progress.validation.mean_loss()},
                       {"val_accuracy", progress.validation.accuracy()},
                       {"val_samples", static_cast<Index>(progress.validation.samples)}});
}

Outcome train(const Device& device, const Problem& problem, const Run& run, Log& log) {
  Checkpointer checkpointer(device.group, problem, run.settings, run.launch, log);
  Checkpointer::Start start = checkpointer.open(run.folder);
  if (start.state.parameters.empty()) {
    const bool out_of_patience = start.progress.epoch < run.settings.epochs;
    log.line("{} is already finished, after {}; {}", run.folder,
             counted(start.progress.epoch, "epoch"),
             out_of_patience ? "it stopped early, so to go on give it as --init to a new --out"
                             : "raise --epochs to go on");
    const Index at_a_time = divide_up(run.settings.batch_size, run.settings.accumulate);
    supply_missing_report(device, problem, run.folder, at_a_time, log);
    return {Status::done, start.progress};
  }
  Loop loop(device, problem, run, log, checkpointer, std::exchange(start, {}));
  return loop.run();
}

}  // namespace covey
