#include "jobs/job_list.hpp"

#include <filesystem>

#include <fmt/ranges.h>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "formats/pretrained.hpp"
#include "graph/freezing.hpp"
#include "hessian/hessian.hpp"
#include "inference/imported_task.hpp"
#include "jobs/job_record.hpp"
#include "kernels/cpu/cpu.hpp"
#include "report/reported_training.hpp"
#include "run/continuation.hpp"
#include "run/run_files.hpp"
#include "run/run_folder.hpp"
#include "train/exact_start.hpp"

namespace covey {
namespace {

std::string digest(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    Checksum checksum;
    checksum.add(std::span(part));
    text += fmt::format("{:08x}", checksum.value());
  }
  return text;
}

std::string digest(const NamedArrays& weights) {
  Checksum checksum;
  for (const auto& [name, array] : weights) checksum.add(std::span(array.values));
  return std::to_string(checksum.value());
}

/// The same text for settings that differ only in how they step, and so pose the same problem.
std::string problem_key(TrainSettings s) {
  s.lr = s.momentum = s.weight_decay = s.clip_norm = s.label_smoothing = 0;
  s.epochs = s.batch_size = s.warmup_steps = 0;
  s.optimizer = {};
  s.schedule = {};
  s.augment = {};
  s.exactness = {};
  if (s.val_fraction == 0 && !s.folds) s.seed = 0;
  return stored_form(s);
}

std::string identity_of(const Dataset& data) {
  return fmt::format("{} / {}", fingerprint(data), data.inputs.divisor);
}

/// Whether a run of format 1 with a --val-fraction is next to this folder. All the runs there must
/// then hold out as it does, or they would be ranked on different samples.
bool lies_beside_an_old_split(const Group& world, const std::string& folder) {
  bool found = false;
  world.on_chief([&] {
    std::error_code unreadable;
    for (const auto& entry :
         std::filesystem::directory_iterator(folder.substr(0, folder.rfind('/')), unreadable)) {
      const std::optional<Snapshot> heading = heading_of_run(entry.path());
      const TrainSettings settings = stored_settings(heading ? heading->provenance.settings : "");
      found = settings.val_fraction > 0 && !settings.holdout;
      if (found) return;
    }
  });
  return world.broadcast_value(found);
}

/// How far the run in `folder` has come, if that is easy to tell. Training looks more closely.
std::optional<Snapshot> peek_at(const std::string& folder) {
  try {
    return read_snapshot(weights_file(folder), Check::arrays);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Whether the job's folder holds its run, finished or not. Refuses one that holds anything else.
bool has_begun(const Job& job, const Snapshot& heading) {
  if (JobRecord::read(job).state() != JobState::waiting) return true;
  if (const auto before = peek_at(job.folder)) {
    check_continuation(*before, heading, job.folder);
    return true;
  }
  RunFolder::require_no_strangers(job.folder);
  return false;
}

std::optional<Json> train_job(const std::string& name, Run run, const JobContext& place) {
  const Problem problem = load_problem(place.device.group, run.settings, run.input);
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

std::optional<Json> eval_job(const Inference& evaluation, const JobContext& place) {
  const auto result = evaluate(place.device, evaluation, stop_requested, place.log);
  if (!result) return std::nullopt;
  place.log.line("{}", result->scores.text());
  return result->json();
}

}  // namespace

void move_to(const std::string& folder, Run& run) {
  run.folder = folder;
  if (!run.trace.empty()) run.trace = folder + '/' + run.trace.substr(run.trace.rfind('/') + 1);
}

void JobList::add(Job job, Run run) {
  ModelFile& model = models_[run.settings.model];
  run.settings.model_file = model;
  complete(world_, run.settings, job.folder);
  model = run.settings.model_file;
  run.launch.overwrite = overwrite_;
  if (!splits_at_random_)
    splits_at_random_ = !overwrite_ && lies_beside_an_old_split(world_, job.folder);
  prepare(world_, job.folder, run,
          *splits_at_random_ ? std::nullopt : std::optional(Holdout::stratified));
  check_instruction_set(job, instruction_set_of(world_, run));
  const Snapshot heading = heading_of(run);
  world_.agree([&] { check_fit(heading.description, run.settings); });
  const Provenance& inputs = heading.provenance;
  job.signature = digest(
      {inputs.settings, heading.description.model.text, inputs.train_data, inputs.validation_data});
  job.product = job.folder + "/model.h5";
  check_start(job, run.settings, heading);

  move_to(job.folder, run);
  run.launch.overwrite = false;  // the JobFolder sees to it
  job.work = [name = job.name, run](const JobContext& place) {
    return train_job(name, run, place);
  };
  products_[jobs_.size()] = {heading.description, job.signature, inputs};
  jobs_.push_back(std::move(job));
}

void JobList::add(Job job, const Inference& evaluation) {
  const Source& source = source_of(job, evaluation.run, evaluation.best);
  const Dataset data = data_for(source, evaluation.data);
  Exactness exactness = evaluation.exactness;
  check_instruction_set(job, completed(world_, exactness, source.provenance).instruction_set);
  job.signature = digest({(evaluation.best ? "eval best" : "eval") + to_toml(options_of(exactness)),
                          source.signature, evaluation.run, identity_of(data)});
  job.work = [evaluation](const JobContext& place) { return eval_job(evaluation, place); };
  jobs_.push_back(std::move(job));
}

void JobList::add(Job job, HessianSettings settings) {
  const Source& source = source_of(job, settings.run, settings.best);
  const Dataset data = data_for(source, settings.data);
  check_instruction_set(job,
                        completed(world_, settings.exactness, source.provenance).instruction_set);
  world_.agree([&] { check_hessian(settings, source.description.graph(), data); });
  job.signature = digest({to_toml(result_options(settings)) + (settings.best ? "best" : ""),
                          source.signature, settings.run, identity_of(data)});
  job.product = settings.out = job.folder + "/hessian.h5";
  job.byproducts = {"hessian.checkpoint.h5", "hessian.svg"};
  settings.launch.overwrite = false;
  job.work = [settings](const JobContext& place) {
    const HessianOutcome outcome = hessian(place.device, settings, place.log);
    return outcome.status == Status::done ? std::optional(outcome.summary) : std::nullopt;
  };
  jobs_.push_back(std::move(job));
}

Snapshot JobList::heading_of(const Run& run) {
  const TrainSettings& settings = run.settings;
  const std::string key = problem_key(settings) + (run.input ? shape_text(*run.input) : "");
  if (!headings_.contains(key)) {
    const Problem problem = load_problem(world_, settings, run.input);
    headings_[key] = {problem.description, provenance_of(problem, settings)};
  }
  Snapshot heading = headings_[key];
  heading.provenance.settings = stored_form(settings);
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

void JobList::check_start(const Job& job, const TrainSettings& settings, const Snapshot& heading) {
  world_.on_chief([&] {
    if (overwrite_ || !has_begun(job, heading)) {
      new_runs_.insert(jobs_.size());
      if (job.needs || initial_weights_of(settings)) check_init(job, settings, heading.description);
    } else if (job.needs && new_runs_.contains(*job.needs)) {
      refuse(
          "it started from {}, which is now to be trained anew; remove {} too, or give --overwrite",
          jobs_[*job.needs].name, job.folder);
    }
  });
}

void JobList::check_init(const Job& job, const TrainSettings& settings, const Description& model) {
  const std::string key =
      fmt::format("{} {} {} {} {} {}", settings.init, settings.freeze, settings.freeze_except,
                  model.model.text, shape_text(model.input), model.task().outputs());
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
  adopt_weights(std::move(weights), ours, layout, model.task(), flat, silent);
}

Dataset JobList::data_for(const Source& source, const DataChoice& choice) const {
  constexpr Wanted kWanted = Wanted::inputs_and_targets;
  Log silent;  // the job will speak
  return load_data(world_, suited_to(world_, source.description, choice, kWanted),
                   as_in_run(world_, source.provenance, choice, kWanted, silent), kWanted);
}

const JobList::Source& JobList::source_of(const Job& job, const std::string& run, bool best) {
  if (job.needs && best && !validates(*job.needs)) {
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
    source = {snapshot.description, digest(snapshot.weights), snapshot.provenance};
  });
  broadcast(world_, source.description);
  world_.broadcast(source.signature);
  broadcast(world_, source.provenance);
  return files_[key] = source;
}

}  // namespace covey
