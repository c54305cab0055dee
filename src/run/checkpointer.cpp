#include "run/checkpointer.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "cluster/launch/signals.hpp"
#include "formats/pretrained.hpp"
#include "train/divergence.hpp"
#include "train/schedule.hpp"

namespace covey {
namespace {

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

Checkpointer::Start Checkpointer::open(const std::string& path) {
  Start start;
  group_.on_chief([&] { start = read_start(path); });
  start.progress = group_.broadcast_value(start.progress);
  group_.broadcast(start.state.parameters);
  start.state.slots.resize(group_.broadcast_value(start.state.slots.size()));
  for (std::vector<float>& slot : start.state.slots) group_.broadcast(slot);
  return start;
}

FlatState Checkpointer::fresh_state() const {
  FlatState state{initial_parameters(problem_.model, problem_.layout, settings_.seed), {}};
  if (!settings_.init.empty()) {
    Weights weights = read_weights(settings_.init);
    if (folder_->owns(weights.file))
      refuse("starting again would remove {}, the --init; choose another --out", weights.file);
    adopt_weights(std::move(weights), problem_.model, problem_.layout, state.parameters, log_);
  }
  return state;
}

Checkpointer::Start Checkpointer::read_start(const std::string& path) {
  heading_ = snapshot_heading(problem_, settings_);
  const auto warn = [this](const std::string& text) { log_.warn(text); };
  folder_.emplace(path, warn);
  const bool overwrite = starts_afresh(launch_);
  const std::optional<Snapshot> latest = overwrite ? std::nullopt : folder_->latest(warn);

  Start start;
  if (latest) {
    const Index epochs = check_continuation(*latest, heading_, path);
    start.progress = latest->progress;
    if (is_finished(start.progress, settings_) && folder_->has_model()) return start;
    start.state = from_snapshot(*latest, problem_.layout, update_rule(settings_).slots());
    if (epochs != settings_.epochs) {
      log_.line("--epochs is raised from {} to {}; the remaining steps follow the new schedule",
                epochs, settings_.epochs);
    }
  } else {
    if (!overwrite) RunFolder::require_no_strangers(path);
    start.state = fresh_state();
  }
  return start;
}

void Checkpointer::begin(const Progress& progress) {
  if (group_.broadcast_value(starts_afresh(launch_))) leave_if_interrupted(group_);
  group_.on_chief([&] {
    if (progress.step == 0) folder_->clear();
    folder_->begin(heading_.provenance.settings, progress);
  });
}

void Checkpointer::record(const Json& event) { append(&RunFolder::record, event); }

void Checkpointer::note(const Json& event) { append(&RunFolder::note, event); }

void Checkpointer::append(void (RunFolder::*write)(const Json&) const, const Json& event) {
  try {
    if (folder_ && !failure_) std::invoke(write, *folder_, event);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
}

void Checkpointer::save(const Stepper& stepper, const Progress& progress,
                        const RunFolder::Targets& targets) {
  settle();
  group_.on_chief([&] {
    FlatState state = stepper.state();
    if (!all_finite(state.parameters) || !std::ranges::all_of(state.slots, all_finite)) {
      diverged("the weights", progress.step);
    }
    saving_ = std::async(std::launch::async, [=, this, state = std::move(state)]() mutable {
      folder_->save(to_snapshot(heading_, problem_.layout, progress, std::move(state)), targets,
                    launch_.keep);
    });
  });
}

void Checkpointer::join() {
  try {
    if (saving_.valid()) saving_.get();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

bool Checkpointer::failed() {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    join();
  return failure_ != nullptr;
}

void Checkpointer::settle() {
  group_.on_chief([&] {
    join();
    if (failure_) std::rethrow_exception(failure_);
  });
}

}  // namespace covey
