#include "hessian/study_runner.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

/// A checkpoint is the results so far, and under this prefix the state of the study under way.
constexpr std::string_view kStatePrefix = "state.";

template <class Map>
void move_in(Map& state, Map& checkpoint) {
  for (auto& [name, value] : state) checkpoint[std::string(kStatePrefix) + name] = std::move(value);
}

template <class Map>
Map take_out(Map& checkpoint) {
  Map state;
  for (auto& [name, value] : checkpoint) {
    if (name.starts_with(kStatePrefix)) state[name.substr(kStatePrefix.size())] = std::move(value);
  }
  std::erase_if(checkpoint,
                [](const auto& entry) { return entry.first.starts_with(kStatePrefix); });
  return state;
}

Bundle take_state(Bundle& checkpoint) {
  return {.counts = take_out(checkpoint.counts),
          .numbers = take_out(checkpoint.numbers),
          .arrays = take_out(checkpoint.arrays)};
}

}  // namespace

StudyRunner::StudyRunner(const Group& group, HessianProduct& hessian,
                         const HessianSettings& settings, const HessianFiles& files, Log& log)
    : subject_{group, hessian, settings},
      hessian_(hessian),
      files_(files),
      log_(log),
      vector_(hessian.size()),
      product_(hessian.size()) {
  if (settings.top) agenda_.push_back(study_top);
  if (settings.trace) agenda_.push_back(study_trace);
  if (settings.density) agenda_.push_back(study_density);
  if (settings.full) agenda_.push_back(study_full);
}

bool StudyRunner::run(Bundle& results) {
  resume(results);
  for (; studies_done_ < std::ssize(agenda_); ++studies_done_) {
    if (!study_) study_ = agenda_[studies_done_](subject_);
    if (!finish_study(results)) return false;
    std::exchange(study_, nullptr)->conclude(results);
  }
  return true;
}

std::optional<double> StudyRunner::seconds_per_product() const {
  if (timed_steps_ == 0) return std::nullopt;
  return timed_seconds_ / static_cast<double>(timed_steps_);
}

void StudyRunner::resume(Bundle& results) {
  std::optional<Bundle> checkpoint = files_.checkpoint(log_);
  if (!checkpoint) return;
  const Bundle state = take_state(*checkpoint);
  results = std::move(*checkpoint);
  steps_ = state.counts.at("steps");
  studies_done_ = state.counts.at("studies_done");
  study_ = agenda_.at(studies_done_)(subject_);
  study_->load(state);
  log_.line("continuing after {}", counted(steps_, "product"));
}

bool StudyRunner::finish_study(Bundle& results) {
  while (!study_->finished()) {
    const Wish wish = step() ? agreed_wish() : Wish::stop;
    if (wish != Wish::go_on) save(results);
    if (wish == Wish::stop) return false;
  }
  return true;
}

bool StudyRunner::step() {
  const Stopwatch clock;
  study_->ask(vector_);
  if (!hessian_.multiply(vector_, product_, [this](double done) { return attend(done); })) {
    return false;
  }
  if (!std::ranges::all_of(product_, [](double value) { return std::isfinite(value); })) {
    throw AgreedError(Status::failure,
                      "a Hessian-vector product is NaN or infinite. Look for NaN in the data, and "
                      "see whether covey eval gives this model a finite loss.");
  }
  study_->take(vector_, product_);
  ++steps_;
  ++timed_steps_;
  timed_seconds_ += clock.seconds();
  return true;
}

bool StudyRunner::attend(double fraction) {
  constexpr double kSecondsPerLine = 10;
  enter_phase(Phase::evaluating, steps_ + 1);
  const bool is_start = timed_steps_ == 0 && fraction == 0;
  if (log_.wants_progress(is_start || line_clock_.seconds() > kSecondsPerLine)) {
    ProgressLine shown = study_->progress();
    shown.details += fmt::format(", product {} at {:.0f}%", steps_ + 1, 100 * fraction);
    if (const auto each = seconds_per_product()) {
      shown.details += fmt::format(", {:.3g} s each", *each);
    }
    log_.progress(shown);
    line_clock_.lap();
  }
  return stop_requested();
}

// The ranks' clocks differ, and a signal may reach only one of them.
StudyRunner::Wish StudyRunner::agreed_wish() const {
  const LaunchSettings& launch = subject_.settings.launch;
  const bool save_due = launch.checkpoint_steps ? steps_ % *launch.checkpoint_steps == 0
                                                : save_clock_.seconds() > launch.checkpoint_seconds;
  Wish mine = save_due ? Wish::save : Wish::go_on;
  if (stop_requested() || steps_ == launch.stop_at_step) mine = Wish::stop;
  return static_cast<Wish>(subject_.group.max(static_cast<double>(mine)));
}

// The state joins the results for the moment, because a copy of those could be large.
void StudyRunner::save(Bundle& results) {
  enter_phase(Phase::saving, steps_);
  Bundle state{.counts = {{"steps", steps_}, {"studies_done", studies_done_}}};
  study_->save(state);
  move_in(state.counts, results.counts);
  move_in(state.numbers, results.numbers);
  move_in(state.arrays, results.arrays);
  files_.save_checkpoint(results);
  take_state(results);
  save_clock_.lap();
}

}  // namespace covey
