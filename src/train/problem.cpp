#include "train/problem.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/feeding/feed.hpp"
#include "data/foreground.hpp"
#include "run/holdout.hpp"

namespace covey {

namespace {

void check_score_names(const Outputs& outputs, const TrainSettings& settings) {
  std::vector<std::string> keys;
  for (const ScoreKind& kind : outputs.scores()) {
    if (std::ranges::count(keys, kind.key()) > 0)
      refuse("two outputs would have a score called {}; rename one of them", kind.key());
    keys.push_back(kind.key());
  }
  keys.insert(keys.end(), settings.script_scores.begin(), settings.script_scores.end());
  if (std::ranges::count(keys, settings.monitored().key()) > 0) return;
  refuse("{} has no score {} to --monitor, only {}",
         outputs.are_several() || outputs.have_roles()
             ? "the model"
             : name_of(outputs.first().task().kind, kTaskNames),
         settings.monitor->key(), fmt::join(keys, ", "));
}

/// Those of the built-in losses.
void refuse_options_of_tasks(const Outputs& outputs, const TrainSettings& settings) {
  const TaskSettings& task = settings.task;
  for (const auto& [name, is_given] :
       {std::pair("loss",
                  task.loss.value_or(LossKind::own) != LossKind::own || !task.losses.empty()),
        {"loss-weights", !task.loss_weights.empty()},
        {"class-weights", task.weighs_classes()},
        {"ignore-label", task.ignored.has_value()},
        {"label-smoothing", settings.label_smoothing > 0},
        {"sample-weights", !settings.reading.sample_weights.empty()},
        {"labels", outputs.targets.empty() && !settings.reading.labels.empty()}}) {
    if (is_given) refuse("--{} does not apply to this model, which brings its own loss", name);
  }
}

void describe_roles(const Outputs& outputs, Log& log) {
  std::string text = "the model's own loss";
  for (const PortRole role : {PortRole::metric, PortRole::prediction}) {
    std::vector<std::string> names;
    for (const Outputs::Output& output : outputs.all) {
      if (output.role == role) names.push_back(output.name);
    }
    if (!names.empty())
      text += fmt::format("; it {} {}", role == PortRole::metric ? "measures" : "predicts",
                          some_of(names));
  }
  log.fact("task", text);
}

void describe_tasks(const Outputs& outputs, Log& log) {
  for (const auto& [name, objective, role] : outputs.all) {
    if (outputs.are_several())
      log.fact("output", name + (objective ? "" : ", which is not trained"));
    if (objective) objective->task().describe(log);
  }
}

/// See SampleStream::Recipe. The first output with masks tells where it is.
std::function<std::optional<Index>(Index, double)> foreground_of(const Problem& problem) {
  for (const Outputs::Trained& output : problem.outputs().trained()) {
    if (!output.task().is_per_pixel() || is_of_values(output.task().loss)) continue;
    const auto foreground =
        std::make_shared<Foreground>(problem.train.targets[output.index].values,
                                     std::bind_front(&Objective::foreground_of, output.objective));
    return [=, inputs = problem.train.lead().inputs](Index row, double how_far) {
      const std::optional<Index> pixel = foreground->find(row, how_far);
      return pixel ? std::optional(output.task().geometry.input_pixel(*pixel, inputs.shape_of(row)))
                   : std::nullopt;
    };
  }
  return [](Index /*row*/, double /*how_far*/) { return std::nullopt; };
}

std::string amount_text(const SampleSet& data, const std::string& noun) {
  return data.feed && !data.feed->manifest().count ? noun + 's' : counted(data.size(), noun);
}

void describe_data(const Problem& problem, Log& log) {
  const auto& validation = problem.validation;
  const InputDescription& lead = problem.description.lead();
  const std::string noun = sample_noun(lead.shape);
  log.fact("data", fmt::format("{} of {}{}; {}", amount_text(problem.train, noun),
                               problem.train.lead().inputs.sizes || lead.takes_crops
                                   ? shapes_text(problem.train.lead().inputs)
                                   : problem.description.inputs_text(),
                               lead.patch ? ", in patches of " + shape_text(lead.patch->spatial())
                               : lead.takes_crops
                                   ? ", in crops that become " + shape_text(lead.shape.spatial())
                                   : "",
                               validation ? "scored on " + counted(validation->size(),
                                                                   validation->name + ' ' + noun)
                                          : "none to score on"));
  if (problem.holds_out_unasked)
    log.fact("", "those are a tenth of the training data, since the test split must not choose");
  if (problem.guide) {
    log.fact("", fmt::format("{} more are held out to steer by, since the fold must not choose",
                             with_commas(problem.guide->size())));
  }
}

}  // namespace

void check_fit(const Description& description, const TrainSettings& settings) {
  check_score_names(description.outputs, settings);
  if (settings.reading.threshold && settings.task.ignored)
    refuse("--threshold leaves only 0 and 1, so --ignore-label would ignore nothing");
  for (const Target& target : description.outputs.targets) {
    const std::optional<Shape>& patch = description.lead().patch;
    if (patch && target.shape.pixels() > 1 && target.shape.spatial() != patch->spatial())
      refuse(
          "--patch cannot be used, since the model's target {} has other sides than its input. Cut "
          "the patches beforehand, or in a data set of Python's",
          target.name);
  }
  if (description.outputs.have_roles()) refuse_options_of_tasks(description.outputs, settings);
  const std::vector<Outputs::Trained> outputs = description.outputs.trained();
  const auto can_be_smoothed = [](const Outputs::Trained& output) {
    return !is_of_values(output.task().loss) && output.task().loss != LossKind::dice;
  };
  if (settings.label_smoothing > 0 && std::ranges::none_of(outputs, can_be_smoothed))
    refuse("--label-smoothing does not apply to the loss {}",
           name_of(outputs.front().task().loss, kLossNames));
  for (const Outputs::Trained& output : outputs)
    check_movable(output.task(), settings.augment, settings.reading.accepted);

  const Shape lead = description.lead().network_shape();
  for (const InputDescription& input : description.inputs) {
    if (input.shape.rank() == lead.rank()) check_fit(settings.augment, input.network_shape());
  }
}

TrainSettings holding_out_unasked(TrainSettings settings) {
  settings.val_fraction = kShareToChooseBy;
  return settings;
}

Problem random_problem(const Outline& outline, Index samples) {
  const auto& [description, graph] = outline;
  SampleSet data{"random"};
  for (const InputDescription& input : description.inputs)
    data.inputs.push_back(random_dataset(input.network_shape(), samples));
  for (const Outputs::Trained& output : description.outputs.trained())
    data.targets.push_back({output.objective->random_targets(samples, data.shape())});
  for (const Target& target : description.outputs.targets)
    data.targets.push_back({Field::blank(samples, target.shape, Type::u8)});
  Problem problem{description, graph, ParameterLayout(graph), data};
  for (InputDescription& input : problem.description.inputs)
    input.shape = std::exchange(input.patch, {}).value_or(input.shape);
  return problem;
}

SampleStream stream_of(const Problem& problem, const TrainSettings& settings) {
  const InputDescription& lead = problem.description.lead();
  return {problem.train,
          {.batch_size = settings.batch_size,
           .steps_per_epoch = settings.steps_per_epoch,
           .shuffle = !settings.no_shuffle,
           .augmentation = settings.augment,
           .seed = static_cast<std::uint64_t>(settings.seed),
           .patch = lead.patch,
           .foreground_share = settings.foreground,
           .foreground = foreground_of(problem),
           .maps = problem.outputs().target_maps(lead.shape),
           .crop = lead.takes_crops ? std::optional(lead.shape) : std::nullopt}};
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
  describe_data(problem, log);
  (problem.outputs().have_roles() ? describe_roles : describe_tasks)(problem.outputs(), log);
  for (const auto& [split, text] : problem.censuses) log.fact(split, text);
  tell_how_it_was_read(problem.train, log);
  if (problem.validation) tell_how_it_was_read(*problem.validation, log, &problem.train);
  for (const std::string& warning : problem.warnings) log.warn(warning);
}

}  // namespace covey
