#include "train/problem.hpp"

#include <cmath>
#include <tuple>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "data/data_file.hpp"
#include "graph/freezing.hpp"

namespace covey {
namespace {

std::string training_split(const DataFile& file) { return file.require({"train", "root"}); }

/// The split that scores each epoch. A test split without labels is only there to predict.
std::optional<std::string> validation_split(const DataFile& file) {
  auto split = file.find({"val", "test"});
  return split == "test" && !file.labels("test") ? std::nullopt : split;
}

void hold_out_validation(Problem& problem, double fraction, std::uint64_t seed) {
  const Index size = problem.train.size();
  const Index count = std::llround(fraction * static_cast<double>(size));
  if (count == 0 || count == size) {
    refuse("--val-fraction {} of {} leaves nothing to {} on", fraction, counted(size, "sample"),
           count == 0 ? "score" : "train");
  }
  std::tie(problem.train, problem.validation) = hold_out(problem.train, count, seed);
}

void hold_out_fold(Problem& problem, const TrainSettings& settings) {
  if (settings.folds > problem.train.size()) {
    refuse("--folds {} is more than the {}", *settings.folds,
           counted(problem.train.size(), "sample"));
  }
  const std::vector<Index> folds = folds_of(problem.train, problem.objective(), settings);
  std::tie(problem.train, problem.validation) =
      hold_out(problem.train, [&](Index sample) { return folds[sample] == settings.fold; });
}

void check(const Problem& problem, const TrainSettings& settings) {
  if (problem.layout.trained().size() == 0) refuse("the model has no weights left to train");
  if (settings.patience && !problem.validation) {
    refuse("--patience needs data to score on; add --val or --val-fraction");
  }
  if (problem.validation && problem.validation->inputs.shape != problem.graph.input()) {
    refuse("the {} images are {}, but the training images are {}", problem.validation->name,
           shape_text(problem.validation->inputs.shape), shape_text(problem.graph.input()));
  }
}

// One rank reads the file, so that an edit during start-up cannot give ranks different models.
ModelFile read_model(const Group& group, const TrainSettings& settings) {
  ModelFile file;
  group.on_chief([&] { file = find_model(settings.model); });
  group.broadcast(file.name);
  group.broadcast(file.text);
  return file;
}

/// --mean and --std go into the file's text, since that is what a saved model is made from.
Graph graph_for(ModelFile& file, const TrainSettings& settings, const ModelEnds& ends) {
  Graph graph = read_graph(file, ends);
  if (!settings.mean.empty() || !settings.deviation.empty()) {
    file = with_normalization(file, {settings.mean, settings.deviation}, graph.input().channels());
    graph = read_graph(file, ends);
  }
  freeze(graph, settings.freeze, settings.freeze_except);
  return graph;
}

}  // namespace

Graph load_graph(const Group& group, const TrainSettings& settings, const ModelEnds& ends) {
  ModelFile file = read_model(group, settings);
  Graph graph;
  group.agree([&] { graph = graph_for(file, settings, ends); });
  return graph;
}

ModelEnds ends_for_data(const Group& group, const TrainSettings& settings) {
  const DataFile file(group, settings.data, settings.reading);
  const std::string train = training_split(file);
  return {file.shape(train), infer_objective(group, {file, train}, std::nullopt)->outputs()};
}

Problem load_problem(const Group& group, const TrainSettings& settings,
                     std::optional<Shape> input) {
  return load_problem(group, settings, read_model(group, settings), input);
}

Problem load_problem(const Group& group, const TrainSettings& settings, const ModelFile& model_file,
                     std::optional<Shape> input) {
  const Stopwatch clock;
  const DataFile file(group, settings.data, settings.reading, input);
  const std::string train =
      settings.split.empty() ? training_split(file) : file.require({settings.split});
  std::optional<DataFile> own_file;
  if (!settings.val.empty())
    own_file.emplace(group, settings.val, settings.reading, file.shape(train));
  const DataFile& validation_file = own_file ? *own_file : file;
  const std::optional<std::string> validation =
      own_file ? own_file->require({"val", "test", "root"}) : validation_split(file);

  const auto objective = infer_objective(
      group, {file, train}, own_file ? std::optional(Split{*own_file, *validation}) : std::nullopt);
  Description description{model_file, file.shape(train), objective, settings.reading.pixel_scale};
  Graph graph;
  std::optional<ParameterLayout> layout;
  group.agree([&] {
    graph = graph_for(description.model, settings, {description.input, objective->outputs()});
    layout.emplace(graph);
  });

  const auto load = [&](const DataFile& from, const std::string& split) {
    return from.load(split, objective->read_targets(group, from, split));
  };
  Problem problem{description, graph, *layout, load(file, train), {}};
  if (validation && settings.val_fraction == 0 && !settings.folds)
    problem.validation = load(validation_file, *validation);
  if (own_file) problem.validation->name = "val";
  group.agree([&] {
    if (settings.val_fraction > 0)
      hold_out_validation(problem, settings.val_fraction, settings.seed);
    if (settings.folds) hold_out_fold(problem, settings);
    check(problem, settings);
  });
  problem.seconds_to_load = clock.seconds();
  return problem;
}

Problem random_problem(const Graph& graph, Index samples) {
  const auto objective = default_objective(graph.output().size());
  return {{{graph.name()}, graph.input(), objective},
          graph,
          ParameterLayout(graph),
          random_dataset(graph.input(), objective->random_targets(samples))};
}

std::vector<Index> folds_of(const Dataset& data, const Objective& objective,
                            const TrainSettings& settings) {
  const auto stratum = [&](Index row) { return objective.stratum(data.targets, row); };
  return stratified_folds(data, stratum, *settings.folds, settings.seed);
}

SampleStream stream_of(const Problem& problem, const TrainSettings& settings) {
  return {problem.train,
          {.batch_size = settings.batch_size,
           .steps_per_epoch = settings.steps_per_epoch,
           .shuffle = !settings.no_shuffle,
           .augmentation = settings.augment,
           .seed = static_cast<std::uint64_t>(settings.seed)}};
}

Provenance provenance_of(const Problem& problem, const TrainSettings& settings) {
  return {stored_form(settings), fingerprint(problem.train),
          problem.validation ? fingerprint(*problem.validation) : ""};
}

void describe(const Problem& problem, Log& log) {
  const Index frozen = problem.layout.count() - problem.layout.trained_count();
  log.fact(
      "model",
      fmt::format("{}, {}{}", problem.graph.name(), counted(problem.layout.count(), "parameter"),
                  frozen > 0 ? fmt::format(" ({} frozen)", with_commas(frozen)) : ""));
  const auto& validation = problem.validation;
  log.fact(
      "data",
      fmt::format("{} of {}; {}", counted(problem.train.size(), "image"),
                  shape_text(problem.graph.input()),
                  validation ? fmt::format("scored on {}",
                                           counted(validation->size(), validation->name + " image"))
                             : "none to score on"));
  problem.objective().describe(log);
  warn_of_doubts(problem.train, log);
  if (validation && validation->doubts != problem.train.doubts) {
    warn_of_doubts(*validation, log);
  }
}

}  // namespace covey
