#include "train/train.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/reading_memo.hpp"
#include "run/run_files.hpp"
#include "runtime/trace.hpp"
#include "train/divergence.hpp"
#include "train/schedule.hpp"
#include "train/stepper.hpp"

namespace covey {
namespace {

/// Why the steps should pause. One rank's wish becomes that of all when a step is settled.
struct Wishes {
  bool stop = false;
  bool save = false;
};

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

class Loop {
 public:
  Loop(const Device& device, const Problem& problem, const Run& run, Checkpointer& checkpointer,
       const Checkpointer::Start& start, const std::vector<TrainingObserver*>& observers)
      : group_(device.group),
        run_(run),
        checkpointer_(checkpointer),
        observers_(observers),
        stream_(stream_of(problem, run.settings)),

        stepper_(device, problem, stream_, run.settings),
        trace_(group_, run.trace),
        progress_(start.progress),
        has_best_(group_.broadcast_value(checkpointer.provenance().has_best())),
        lacks_shared_memory_(device.exchange == ExchangeKind::shared &&
                             stepper_.exchange() == ExchangeKind::sharded) {
    group_.agree([&] {
      require_length(run.settings, stream_.steps_per_epoch());
      if (const auto& file = run.settings.optimizer_file)
        file->require_fit(problem.layout, run.settings.epochs, stream_.steps_per_epoch());
    });
    stepper_.load(start.state);
    const Evaluator::Pace pace{stepper_.capacity(), bool(run.settings.exactness),
                               run.settings.batch_size};
    if (problem.validation)
      evaluator_.emplace(device, stepper_.network(), problem.outputs(), *problem.validation, pace);
    if (problem.guide)
      guide_.emplace(device, stepper_.network(), problem.outputs(), *problem.guide, pace);
    // The same command again must continue, not stop where it stands.
    if (run.launch.stop_at_step > progress_.step) stop_step_ = run.launch.stop_at_step;
  }

  Outcome run() {
    checkpointer_.begin(progress_);
    tell(&Observer::planned, Observer::Plan{stepper_.recomputes(), lacks_shared_memory_});
    tell(&Observer::started, progress_);
    try {
      go_on();
    } catch (const AgreedError& error) {
      if (is_divergence(error)) tell(&Observer::diverged, progress_, error.what());
      throw;
    }
    trace_.write();
    tell(&Observer::ended, progress_, finished());
    return {finished() ? Status::done : Status::stopped, progress_};
  }

 private:
  using Observer = TrainingObserver;

  template <class Event, class... Arguments>
  void tell(Event event, const Arguments&... arguments) const {
    for (Observer* observer : observers_) (observer->*event)(arguments...);
  }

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
    progress_.fingerprint = checkpointer_.fingerprint();
    tell(&Observer::saved);
  }

  bool finished() const { return is_finished(progress_, run_.settings); }
  bool ends_epoch(Index step) const { return stream_.epochs_after(step) > progress_.epoch; }
  bool at_epoch_end() const { return ends_epoch(progress_.step); }
  /// One for each group of parameters.
  std::vector<double> rates(Index step) const {
    if (!progress_.set_rates.empty()) return progress_.set_rates;
    return learning_rates(run_.settings, {step, progress_.epoch, stream_.steps_per_epoch()},
                          progress_.plateau);
  }

  bool must_pause_at(Index step) const {
    const auto& every = run_.launch.checkpoint_steps;
    return ends_epoch(step) || step == stop_step_ || (every && step % *every == 0);
  }

  /// Steps until something is to be saved. Each step is queued before the one ahead of it is
  /// settled, so that the backend never waits for the host.
  Wishes take_steps() {
    Wishes wishes;
    Index queued = progress_.step;
    const auto queue = [&] {
      enter_phase(Phase::training, queued + 1);
      stepper_.queue(queued, rates(queued), trace_.while_wanted());
      ++queued;
    };
    step_clock_.lap();
    for (queue(); progress_.step < queued; settle_step(wishes)) {
      if (!must_pause_at(queued) && !wishes.stop && !wishes.save) queue();
    }
    tell(&Observer::paused);
    return wishes;
  }

  void settle_step(Wishes& wishes) {
    const LaunchSettings& launch = run_.launch;
    const bool save_due =
        !launch.checkpoint_steps && save_clock_.seconds() > launch.checkpoint_seconds;
    const std::vector<Tallies> mine = stepper_.collect();
    // A failed write asks for a save, which is where it is thrown on all ranks.
    std::array votes{stop_requested() ? 1.0 : 0.0, save_due || checkpointer_.failed() ? 1.0 : 0.0};
    const Tallies tally = Tallies::total(group_, mine, votes);
    wishes = {wishes.stop || votes[0] > 0, wishes.save || votes[1] > 0};
    if (!std::isfinite(tally.loss())) {
      tell(&Observer::paused);
      diverged("the loss", progress_.step + 1);
    }

    progress_.current += tally;
    progress_.seconds += step_clock_.lap();
    ++progress_.step;
    tell(&Observer::stepped, progress_, Observer::Step{tally, rates(progress_.step - 1).front()});
  }

  /// False if a request to stop cut it short.
  bool validate() {
    enter_phase(Phase::evaluating, progress_.step);
    if (guide_) {
      const std::optional<Evaluation> guidance = guide_->try_to_score(stop_requested);
      if (!guidance) return false;
      progress_.guide_score = guidance->scores[run_.settings.monitored()];
    }
    const std::optional<Evaluation> result = evaluator_->try_to_score(stop_requested);
    const bool is_sound = result && std::isfinite(result->scores[kLoss]);
    tell(&Observer::validated, progress_, is_sound ? &*result : nullptr);
    if (result && !is_sound) diverged("the validation loss", progress_.step);
    if (is_sound) progress_.validation = result->scores;
    return is_sound;
  }

  /// False means stop.
  bool end_epoch(RunFolder::Targets& targets) {
    bool is_scored = true;
    if (evaluator_) stepper_.with_validated_weights([&] { is_scored = validate(); });
    if (!is_scored) return false;
    const ScoreKind monitored = run_.settings.monitored();
    const double score = progress_.guide_score.value_or(
        has_best_ ? std::as_const(progress_.validation)[monitored] : progress_.current.loss());
    if (run_.settings.schedule == Schedule::plateau)
      note_epoch(run_.settings, score, progress_.plateau);
    targets.best = has_best_ && monitored.badness(score) < monitored.badness(progress_.best_score);
    ++progress_.epoch;
    if (targets.best) {
      progress_.best_epoch = progress_.epoch;
      progress_.best_loss = progress_.validation[kLoss];
      progress_.best_score = score;
    }
    progress_.train = std::exchange(progress_.current, {});
    tell(&Observer::epoch_ended, progress_, std::exchange(progress_.seconds, 0));
    return !run_.after_epoch || run_.after_epoch(progress_);
  }

  void save(const RunFolder::Targets& targets) {
    enter_phase(Phase::saving, progress_.step);
    tell(&Observer::saving, progress_);
    checkpointer_.save([this] { return finite_state(); }, progress_, targets);
    tell(&Observer::saved);
    save_clock_.lap();
  }

  FlatState finite_state() const {
    FlatState state = stepper_.state();
    const bool is_finite =
        all_finite(state.parameters) && std::ranges::all_of(state.slots.all, all_finite);
    if (!group_.broadcast_value(is_finite)) diverged("the weights", progress_.step);
    return state;
  }

  const Group& group_;
  const Run& run_;
  Checkpointer& checkpointer_;
  const std::vector<Observer*>& observers_;
  SampleStream stream_;

  Stepper stepper_;
  std::optional<Evaluator> evaluator_, guide_;
  Trace trace_;
  Progress progress_;
  bool has_best_;
  bool lacks_shared_memory_;
  std::optional<Index> stop_step_;
  Stopwatch step_clock_, save_clock_;
};

}  // namespace

void prepare(const Group& group, Run& run, const std::string& elder) {
  TrainSettings& settings = run.settings;
  Lineage& lineage = run.lineage;
  if (!run.launch.overwrite) lineage.precedent = heading_of_run(group, run.folder);
  lineage.has_begun = lineage.precedent.has_value();
  const bool follows = !lineage.has_begun && !elder.empty();
  if (follows) lineage.precedent = heading_of_run(group, elder);
  complete(group, settings, follows ? elder : run.folder);

  std::optional<InstructionSet>& set = settings.exactness.instruction_set;
  if (settings.exactness && !set) set = common_instruction_set(group);
  group.agree([&] {
    if (run.best && settings.init.empty()) refuse("--best is for the run that --init names");
    if (!lineage.precedent) return;
    const TrainSettings was = stored_settings(lineage.precedent->provenance);
    settings.edition = was.edition;
    settings.reading.accepted.add_all();
    if (!settings.given.contains("holdout"))
      settings.splits_at_random = was.splits_at_random && settings.val_fraction > 0;
    if (!lineage.has_begun) return;
    if (settings.exactness && was.exactness && !settings.given.contains("instruction-set"))
      set = was.exactness.instruction_set;
  });
  if (std::exchange(run.best, false)) {
    group.on_chief([&] {
      if (!lineage.has_begun && !lineage.start) weights_file(settings.init, true);  // says why not
    });
    settings.init += run_file::kBest;
  }
  if (!lineage.start) lineage.start = StartingWeights::of(group, settings, lineage.has_begun);
  if (!settings.reading.memo) settings.reading.memo = std::make_shared<ReadingMemo>(run.folder);
}

Options launch_options(Run& run) {
  return options_of(run.launch) +
         Options{trace_option(run.trace),
                 option::toggle("best", "Start from the best.h5 of the run in --init", run.best)};
}

Options options_of(Run& run) { return options_of(run.settings) + launch_options(run); }

Json Outcome::json() const {
  return Json::object({{"finished", Json::boolean(status == Status::done)},
                       {"step", progress.step},
                       {"epoch", progress.epoch},
                       {"fingerprint", progress.fingerprint.text()}})
      .with(progress.scores_json());
}

Outcome train(const Device& device, const Problem& problem, const Run& run,
              Checkpointer& checkpointer, Checkpointer::Start start,
              const std::vector<TrainingObserver*>& observers) {
  // The loop copies the state to the backend, and the host's copy is then let go.
  Loop loop(device, problem, run, checkpointer, std::exchange(start, {}), observers);
  return loop.run();
}

}  // namespace covey
