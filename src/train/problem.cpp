#include "train/problem.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "run/holdout.hpp"

namespace covey {

void check_fit(const Description& description, const TrainSettings& settings) {
  const Task& task = description.task();
  if (const auto scores = task.scores(); std::ranges::count(scores, settings.monitored()) == 0) {
    refuse("{} has no score {} to --monitor, only {}", name_of(task.kind, kTaskNames),
           settings.monitor->name,
           fmt::join(std::views::transform(scores, &ScoreKind::name), ", "));
  }
  if (settings.label_smoothing > 0 && (is_of_values(task.loss) || task.loss == LossKind::dice)) {
    refuse("--label-smoothing does not apply to the loss {}", name_of(task.loss, kLossNames));
  }
  check_movable(task, settings.augment, settings.reading.accepted);
  check_fit(settings.augment, description.patch.value_or(description.input));
}

TrainSettings holding_out_unasked(TrainSettings settings) {
  settings.val_fraction = kShareToChooseBy;
  return settings;
}

Problem random_problem(const Graph& graph, Index samples, const TaskSettings& settings) {
  const auto objective = make_objective(assumed_task(graph, settings));
  return {{{graph.name()}, graph.input(), objective},
          graph,
          ParameterLayout(graph),
          random_dataset(graph.input(), objective->random_targets(samples, graph.input()))};
}

SampleStream stream_of(const Problem& problem, const TrainSettings& settings) {
  return {problem.train,
          {.batch_size = settings.batch_size,
           .steps_per_epoch = settings.steps_per_epoch,
           .shuffle = !settings.no_shuffle,
           .augmentation = settings.augment,
           .seed = static_cast<std::uint64_t>(settings.seed),
           .patch = problem.description.patch,
           .foreground_share = settings.foreground,
           .foreground = std::bind_front(&Objective::foreground_in, problem.description.objective,
                                         problem.train.targets, problem.train.inputs.shape),
           .maps = {problem.task().map()}}};
}

Provenance provenance_of(const Problem& problem, const TrainSettings& settings) {
  Provenance provenance{
      .settings = stored_form(problem.holds_out_unasked ? holding_out_unasked(settings) : settings),
      .train_data = fingerprint(problem.train),
      .train_digest = digest({}, problem.train),
      .start = problem.start.checksum,
      .witnesses = witnesses_of(problem.train, problem.start.origin.provenance.witnesses),
      .group_witnesses = problem.group_witnesses,
      .edition = settings.edition};
  if (problem.guide) provenance.train_digest += digest({}, *problem.guide);
  if (const auto& validation = problem.validation) {
    provenance.validation_data = fingerprint(*validation);
    provenance.validation_name = validation->name;
    provenance.validation_digest = digest({}, *validation);
  }
  return provenance;
}

void describe(const Problem& problem, Log& log) {
  const Index frozen = problem.layout.count() - problem.layout.trained_count();
  log.fact(
      "model",
      fmt::format("{}, {}{}", problem.graph.name(), counted(problem.layout.count(), "parameter"),
                  frozen > 0 ? fmt::format(" ({} frozen)", with_commas(frozen)) : ""));
  const auto& validation = problem.validation;
  const Shape& shape = problem.description.input;
  const std::optional<Shape>& patch = problem.description.patch;
  log.fact(
      "data",
      fmt::format("{} of {}{}; {}", counted(problem.train.size(), sample_noun(shape)),
                  shape_text(shape), patch ? ", in patches of " + shape_text(patch->spatial()) : "",
                  validation ? "scored on " + counted(validation->size(),
                                                      validation->name + ' ' + sample_noun(shape))
                             : "none to score on"));
  if (problem.holds_out_unasked)
    log.fact("", "those are a tenth of the training data, since the test split must not choose");
  if (problem.guide) {
    log.fact("", fmt::format("{} more are held out to steer by, since the fold must not choose",
                             with_commas(problem.guide->size())));
  }
  problem.task().describe(log);
  for (const auto& [split, text] : problem.censuses) log.fact(split, text);
  tell_how_it_was_read(problem.train, log);
  if (validation) tell_how_it_was_read(*validation, log, problem.train);
  for (const std::string& warning : problem.warnings) log.warn(warning);
}

}  // namespace covey
