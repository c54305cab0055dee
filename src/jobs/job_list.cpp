#include "jobs/job_list.hpp"

#include <fmt/ranges.h>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "data/reading_memo.hpp"
#include "formats/pretrained.hpp"
#include "graph/freezing.hpp"
#include "hessian/hessian.hpp"
#include "inference/imported_task.hpp"
#include "jobs/job_record.hpp"
#include "kernels/cpu/cpu.hpp"
#include "report/reported_training.hpp"
#include "run/continuation.hpp"
#include "run/guarding.hpp"
#include "run/run_files.hpp"
#include "run/run_folder.hpp"
#include "train/exact_start.hpp"

namespace covey {
namespace {

std::string signature_of(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    Checksum checksum;
    checksum.add(std::span(part));
    text += fmt::format("{:08x}", checksum.value());
  }
  return text;
}

std::string signature_of(const NamedArrays& weights) {
  Checksum checksum;
  for (const auto& [name, array] : weights) checksum.add(std::span(array.values));
  return std::to_string(checksum.value());
}

/// The same text for settings that differ only in how they step, and so pose the same problem.
std::string problem_key(TrainSettings s) {
  s.lr = s.momentum = s.weight_decay = s.clip_norm = s.label_smoothing = 0;
  s.epochs = s.batch_size = s.warmup_steps = 0;
  s.optimizer = {};
  s.gamma = s.min_lr = s.ema = std::nullopt;
  if (s.schedule != Schedule::plateau) s.schedule = {};
  s.augment = {};
  s.exactness = {};
  return stored_form(s);
}

std::string identity_of(const SampleSet& data) {
  return fmt::format("{} / {}", fingerprint(data), data.lead().inputs.divisor);
}

/// The rest of what decides the problem that a run poses.
std::string lineage_key(const Lineage& lineage) {
  if (!lineage.precedent) return "";
  const Provenance& run = lineage.precedent->provenance;
  return fmt::format("{} {} {} {}", lineage.has_begun, fmt::underlying(run.edition), run.train_data,
                     lineage.precedent->description.model.text());
}

/// The text of the settings that a run signs its record with. A finished run keeps the one that it
/// stored if that has the same values, since another release may spell them otherwise.
std::string settings_to_sign(const Run& run, const std::string& text) {
  if (!run.lineage.has_begun) return text;
  const Snapshot& before = *run.lineage.precedent;
  TrainSettings was = stored_settings(before.provenance);
  TrainSettings is = stored_settings({.settings = text, .edition = before.provenance.edition});
  pass_over_what_is_settled(was, is);
  const bool stands = is_finished(before.progress, was) && stored_form(was) == stored_form(is);
  return stands ? before.provenance.settings : text;
}

std::optional<Json> train_job(const std::string& name, Run run, const JobContext& place) {
  const Problem problem = load_problem(place.device.group, run.settings, run.lineage);
  const char* split = problem.validation && problem.validation->name == "test" ? "test" : "val";
  run.after_epoch = [&](const Progress& progress) {
    const std::string scores = progress.validation.brief(run.settings.monitored());
    place.news.line("{}  epoch {}/{}  train {}{}", name, progress.epoch, run.settings.epochs,
                    progress.train.scores().text(),
                    progress.validation.samples > 0 ? fmt::format("  {} {}", split, scores) : "");
    return true;
  };
  describe(problem, place.log);
  const Outcome outcome = train_with_reports(place.device, problem, run, place.log);
  if (outcome.status != Status::done) return std::nullopt;
  place.news.line("{}  {}", name, outcome.progress.fingerprint.sentence());
  return outcome.json();
}

std::optional<Json> eval_job(const Inference& evaluation, const std::string& split,
                             const JobContext& place) {
  const auto result = evaluate(place.device, evaluation, stop_requested, place.log);
  if (!result) return std::nullopt;
  place.log.line("{}", result->scores.text());
  return result->json().with(Json::object({{"split", split}}));
}

}  // namespace

void move_to(const std::string& folder, Run& run) {
  run.folder = folder;
  if (!run.trace.empty()) run.trace = folder + '/' + run.trace.substr(run.trace.rfind('/') + 1);
}

JobList::JobList(const Group& world, const std::string& folder, bool overwrite, WriteGuard guard)
    : world_(world),
      folder_(folder),
      overwrite_(overwrite),
      guard_(guard),
      inputs_(std::move(guard)),
      elders_(world, folder, overwrite),
      memo_(std::make_shared<ReadingMemo>(folder)) {}

void JobList::add(Job job, Run run) {
  move_to(job.folder, run);
  prepare_run(job, run);
  check_instruction_set(job, instruction_set_of(world_, run));
  const Snapshot heading = heading_of(run);
  world_.agree([&] { check_fit(heading.description, run.settings); });
  const Provenance& inputs = heading.provenance;
  // A run that has begun is held against its model by meaning, and keeps the text that it stored.
  const Snapshot& first = run.lineage.has_begun ? *run.lineage.precedent : heading;
  job.signature =
      signature_of({settings_to_sign(run, inputs.settings), first.description.model.text(),
                    inputs.train_data, inputs.validation_data});
  job.digest = inputs.train_digest + inputs.validation_digest;
  if (job.needs)
    job.digest += signature_of({jobs_[*job.needs].signature, jobs_[*job.needs].digest});
  if (!job.needs)
    job.digest += (run.lineage.has_begun ? run.lineage.precedent->provenance : inputs).start;
  job.product = job.folder + run_file::kModel;
  check_start(job, run, heading);

  run.launch.overwrite = false;  // the JobFolder sees to it
  if (!first_run_) first_run_ = run;
  job.work = [name = job.name, run](const JobContext& place) {
    return train_job(name, run, place);
  };
  products_[jobs_.size()] = {heading.description, job.signature, job.digest, inputs};
  jobs_.push_back(std::move(job));
}

void JobList::prepare_run(const Job& job, Run& run) {
  TrainSettings& settings = run.settings;
  ModelFile& model = models_[settings.model];
  const std::string key = fmt::format("{}\n{}\n{}", settings.model, settings.init, run.best);
  settings.model_file = model;
  settings.reading.memo = memo_;
  settings.reading.output = folder_;
  run.launch.overwrite = overwrite_;
  run.guard = guard_;
  if (job.needs && unfinished_.contains(*job.needs)) {
    const Source& source = products_.at(*job.needs);
    run.lineage.start = {"", Origin::of(source.description, source.provenance)};
  } else if (starts_.contains(key)) {
    run.lineage.start = starts_.at(key);
  }
  prepare(world_, run, elders_.for_run(settings));
  model = settings.model_file;
  if (!run.lineage.start->checksum.empty()) starts_[key] = *run.lineage.start;
  TrainSettings read = settings;
  if (job.needs) read.init.clear();
  world_.on_chief([&] { add_training(inputs_, read); });
}

void JobList::add(Job job, Inference evaluation) {
  const Source& source = source_of(job, evaluation.run, evaluation.best);
  const SampleSet data = data_for(source, evaluation.data);
  Exactness exactness = evaluation.exactness;
  check_instruction_set(job, completed(world_, exactness, source.provenance).instruction_set);
  job.signature =
      signature_of({(evaluation.best ? "eval best" : "eval") + to_toml(options_of(exactness)),
                    source.signature, evaluation.run, identity_of(data)});
  if (!has_elders()) job.digest = source.digest + digest(world_, data);
  job.work = [evaluation, split = data.name](const JobContext& place) {
    return eval_job(evaluation, split, place);
  };
  jobs_.push_back(std::move(job));
}

void JobList::add(Job job, HessianSettings settings) {
  const Source& source = source_of(job, settings.run, settings.best);
  const SampleSet data = data_for(source, settings.data);
  check_instruction_set(job,
                        completed(world_, settings.exactness, source.provenance).instruction_set);
  world_.agree([&] { check_hessian(settings, source.description.graph(), data); });
  job.signature = signature_of({to_toml(result_options(settings)) + (settings.best ? "best" : ""),
                                source.signature, settings.run, identity_of(data)});
  if (!has_elders()) job.digest = source.digest + digest(world_, data);
  job.product = settings.out = job.folder + "/hessian.h5";
  job.byproducts = {"hessian.checkpoint.h5", "hessian.svg"};
  settings.launch.overwrite = false;
  settings.guard = guard_;
  settings.replaces_results = true;
  job.work = [settings](const JobContext& place) {
    const HessianOutcome outcome = hessian(place.device, settings, place.log);
    return outcome.status == Status::done ? std::optional(outcome.summary) : std::nullopt;
  };
  jobs_.push_back(std::move(job));
}

WriteGuard JobList::claim_files() const {
  WriteGuard guard = inputs_;
  world_.on_chief([&] {
    for (const Job& job : jobs_) {
      if (!is_folder(job.folder)) continue;
      claim_run_files(guard, job.folder);
      // Whoever writes these looks at what is in them.
      for (const char* name : {kResultJson, kJobLog}) guard.claim(job.folder + name, true);
      for (const std::string& name : job.byproducts) guard.claim(job.folder + '/' + name, true);
    }
  });
  return guard;
}

void JobList::save_memo() const { memo_->save_in(folder_); }

Snapshot JobList::heading_of(const Run& run) {
  const TrainSettings& settings = run.settings;
  const std::string key = problem_key(settings) + lineage_key(run.lineage);
  if (!posed_.contains(key)) {
    const Problem problem = load_problem(world_, settings, run.lineage);
    posed_[key] = {{problem.description, provenance_of(problem, settings)},
                   problem.holds_out_unasked};
    inputs_.add_inputs(problem.train.lead().sources);
    if (problem.validation) inputs_.add_inputs(problem.validation->lead().sources);
  }
  auto [heading, holds_out_unasked] = posed_.at(key);
  heading.provenance.settings =
      stored_form(holds_out_unasked ? holding_out_unasked(settings) : settings);
  return heading;
}

void JobList::check_instruction_set(const Job& job, std::optional<InstructionSet> kept) {
  const InstructionSet set = kept.value_or(widest_instruction_set());
  if (jobs_.empty()) instruction_set_ = set;
  world_.agree([&] {
    if (set == instruction_set_) return;
    refuse(
        "{} would use {} and {} would use {}, but a rank cannot change; give all runs one "
        "--instruction-set",
        jobs_.front().name, name_of(instruction_set_, kInstructionSetNames), job.name,
        name_of(set, kInstructionSetNames));
  });
}

void JobList::check_start(const Job& job, const Run& run, const Snapshot& heading) {
  const TrainSettings& settings = run.settings;
  const Snapshot* before = run.lineage.has_begun ? &*run.lineage.precedent : nullptr;
  bool is_settled = false;
  world_.on_chief(
      [&] { is_settled = !overwrite_ && JobRecord::read(job).state() != JobState::waiting; });
  is_settled = world_.broadcast_value(is_settled);
  if (before == nullptr && !is_settled) new_runs_.insert(jobs_.size());
  if (before == nullptr || !is_finished(before->progress, settings))
    unfinished_.insert(jobs_.size());
  world_.on_chief([&] {
    if (before == nullptr) {
      if (job.needs || initial_weights_of(settings)) check_init(job, settings, heading.description);
      return;
    }
    check_continuation(*before, heading, job.folder);
    check_optimizer_file(*before, settings, job.folder);
    if (run.launch.accept_other_start) return;
    if (starts_otherwise(before->provenance, heading.provenance.start))
      refuse_other_start(settings, job.folder);
    const std::set<std::size_t>& changing =
        settings.edition == Edition::first ? new_runs_ : unfinished_;
    if (!job.needs || !changing.contains(*job.needs)) return;
    refuse(
        "it started from {}, which is now to be trained {}; remove {} too, give --overwrite, or "
        "keep "
        "it as it is with --accept-other-start",
        jobs_[*job.needs].name, new_runs_.contains(*job.needs) ? "anew" : "further", job.folder);
  });
}

void JobList::check_init(const Job& job, const TrainSettings& settings, const Description& model) {
  const std::string key =
      fmt::format("{} {} {} {} {} {}", settings.init, settings.freeze, settings.freeze_except,
                  model.model.text(), model.inputs_text(), model.outputs.summary());
  if (!checked_inits_.insert(key).second) return;
  Weights weights{.file = settings.init, .may_have_more = true};
  if (job.needs) {
    const ParameterLayout theirs(products_.at(*job.needs).description.graph());
    weights.arrays = theirs.to_arrays(std::vector<float>(theirs.size()));
  } else {
    weights = read_weights(*initial_weights_of(settings));
  }
  Graph ours = model.graph();
  freeze(ours, settings.freeze, settings.freeze_except);
  const ParameterLayout layout(ours);
  std::vector<float> flat(layout.size());
  Log silent;
  adopt_weights(std::move(weights), ours, layout, model, flat, silent);
}

SampleSet JobList::data_for(const Source& source, DataChoice& choice) {
  constexpr Wanted kWanted = Wanted::inputs_and_targets;
  choice.reading.memo = memo_;
  choice.reading.output = folder_;
  if (elders_.exist()) {
    choice.reading.accepted.add_all();
    choice.takes_trained = true;
  }
  add_data(inputs_, choice.path, choice.reading);
  Log silent;  // the job will speak
  return load_data(world_, suited_to(world_, source.description, choice, kWanted),
                   as_in_run(world_, source.provenance, choice, kWanted, silent), kWanted);
}

const JobList::Source& JobList::source_of(const Job& job, const std::string& run, bool best) {
  if (job.needs && best && !has_best(*job.needs)) {
    throw AgreedError(
        Status::usage,
        fmt::format("{} has no validation data, so it writes no best.h5", jobs_[*job.needs].name));
  }
  if (job.needs) return products_.at(*job.needs);
  const std::string key = best ? run + run_file::kBest : run;
  if (files_.contains(key)) return files_[key];
  Source source;
  world_.on_chief([&] {
    const Snapshot snapshot = read_trained_model(weights_file(run, best));
    source = {snapshot.description, signature_of(snapshot.weights), "", snapshot.provenance};
    add_run(inputs_, run);
  });
  broadcast(world_, source.description);
  world_.broadcast(source.signature);
  broadcast(world_, source.provenance);
  return files_[key] = source;
}

}  // namespace covey
