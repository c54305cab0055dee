#include "run/checkpointer.hpp"

#include "cluster/launch/signals.hpp"
#include "formats/pretrained.hpp"
#include "run/guarding.hpp"
#include "run/optimizer_file.hpp"
#include "run/overwriting.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

/// For a model that may have other weights and scores than the last checkpoint.
Progress progress_of_model(const std::string& run) {
  Snapshot model = read_snapshot(run + run_file::kModel, Check::arrays);
  model.progress.fingerprint = Fingerprint::of(model.weights);
  return model.progress;
}

}  // namespace

Checkpointer::Start Checkpointer::open(const std::string& path, WriteGuard& guard) {
  Start start;
  group_.on_chief([&] { start = read_start(path, guard); });
  broadcast(group_, start.progress, subject_.description.outputs);
  group_.broadcast(start.state.parameters);
  for (std::vector<float>& slot : start.state.slots.all) group_.broadcast(slot);
  return start;
}

FlatState Checkpointer::fresh_state() {
  FlatState state{initial_parameters(subject_.layout, settings_.seed),
                  starting_slots(subject_.layout, settings_)};
  if (const auto file = initial_weights_of(settings_)) {
    Weights weights = read_weights(*file);
    subject_.provenance.start = Fingerprint::of(weights.arrays).text();
    adopt_weights(std::move(weights), subject_.graph, subject_.layout, subject_.description,
                  state.parameters, log_);
  }
  return state;
}

void Checkpointer::follow(const Provenance& before, const std::string& path) {
  Provenance& now = subject_.provenance;
  if (starts_otherwise(before, now.start)) {
    if (!launch_.accept_other_start) refuse_other_start(settings_, path);
    log_.line("{} started from other weights than those given now, and keeps its own", path);
  }
  now.start = before.start;
  now.trial = before.trial;
  now.group_witnesses = before.group_witnesses;
  if (!before.witnesses.empty()) now.witnesses = before.witnesses;
}

Checkpointer::Start Checkpointer::read_start(const std::string& path, WriteGuard& guard) {
  const auto warn = [this](const std::string& text) { log_.warn(text); };
  folder_.emplace(path, warn);
  claim_run_files(guard, path);
  const std::optional<Snapshot> latest = launch_.overwrite ? std::nullopt : folder_->latest(warn);

  Start start;
  if (latest) {
    const Index epochs = check_continuation(*latest, heading(), path);
    check_optimizer_file(*latest, settings_, path);
    start.progress = latest->progress;
    start.progress.fingerprint = Fingerprint::of(latest->weights);
    follow(latest->provenance, path);
    if (is_finished(start.progress, settings_) && folder_->has_model()) {
      if (settings_.restore_best || !launch_.script.empty())
        start.progress = progress_of_model(path);
      return start;
    }
    keep_script_state(latest->script_state);
    start.state = from_snapshot(*latest, subject_.layout, settings_);
    if (epochs != settings_.epochs) {
      log_.line("--epochs is raised from {} to {}; the remaining steps follow the new schedule",
                epochs, settings_.epochs);
    }
  } else {
    start.state = fresh_state();
  }
  return start;
}

void Checkpointer::note_trial(std::uint32_t checksum, const std::string& device) {
  group_.on_chief([&] {
    const std::string now = fmt::format("{:08x}", checksum);
    const std::string before = std::exchange(subject_.provenance.trial, now);
    if (before.empty() || before == now) return;
    const std::string finding = fmt::format(
        "{}, with {}, gives other bits for the same step than the run's earlier launches did",
        host_name(), device);
    if (launch_.accept_other_bits) return log_.warn(finding + ", so its fingerprint will differ");
    refuse(
        "{}; continue on their kind of node with their release of Covey, or give "
        "--accept-other-bits",
        finding);
  });
}

void Checkpointer::begin(const Progress& progress) {
  if (launch_.overwrite) leave_if_interrupted(group_);
  group_.on_chief([&] {
    if (progress.step == 0) folder_->clear();
    if (launch_.overwrite) mark_overwritten(folder_->held_path() + '/');
    folder_->begin(subject_.provenance.settings);
  });
}

void Checkpointer::with_folder(const std::function<void(RunFolder&)>& work) {
  group_.on_chief([&] { work(*folder_); });
}

void Checkpointer::append(const GrowingFile* file, std::string_view bytes) {
  try {
    if (file != nullptr && !failure_) folder_->append(*file, bytes);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
}

void Checkpointer::save(const std::function<FlatState()>& copy_state, const Progress& progress,
                        const RunFolder::Targets& targets) {
  settle();
  FlatState copy = copy_state();
  group_.on_chief([&] {
    saving_ = std::async(std::launch::async,
                         [=, this, state = std::move(copy), script = script_state_]() mutable {
                           write(std::move(state), progress, targets, *script);
                         });
  });
}

void Checkpointer::write(FlatState state, const Progress& progress, RunFolder::Targets targets,
                         const std::string& script_state) {
  if (!folder_) return;
  Snapshot start = heading();
  if (settings_.optimizer_file)
    start.provenance.optimizer_digest = settings_.optimizer_file->digest(progress);
  // The best weights are those that were validated.
  if (settings_.ema && !settings_.validates_average() && std::exchange(targets.best, false))
    folder_->save(to_snapshot(start, subject_.layout, progress, {state.parameters}), {.best = true},
                  launch_.keep);
  Snapshot snapshot = to_snapshot(start, subject_.layout, progress, std::move(state));
  snapshot.script_state = script_state;
  fingerprint_ = Fingerprint::of(snapshot.weights);
  folder_->save(std::move(snapshot), targets, launch_.keep);
}

std::vector<float> Checkpointer::saved_parameters(bool best) {
  std::vector<float> flat(subject_.layout.size());
  with_folder([&](const RunFolder& folder) {
    const std::string file = weights_file(folder.held_path(), best);
    subject_.layout.from_arrays(read_weights_group(file), file, flat);
  });
  group_.broadcast(flat);
  return flat;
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
