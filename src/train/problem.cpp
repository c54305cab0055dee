#include "train/problem.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "data/data_file.hpp"
#include "model/normalization.hpp"

namespace covey {
namespace {

/// The classes of all the splits of `file`, and of `others`.
Classes classes_of(const Group& group, const DataFile& file, const std::string& train,
                   const std::optional<Labels>& others) {
  std::vector<Labels> all{file.required_labels(train)};
  for (const std::string& split : file.splits()) {
    if (auto labels = split == train ? std::nullopt : file.labels(split))
      all.push_back(std::move(*labels));
  }
  if (others) all.push_back(*others);
  Classes classes;
  group.agree([&] { classes = Classes::of(all); });
  return classes;
}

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
  const std::vector<Index> folds = stratified_folds(problem.train, *settings.folds, settings.seed);
  std::tie(problem.train, problem.validation) =
      hold_out(problem.train, [&](Index sample) { return folds[sample] == settings.fold; });
}

void check(const Problem& problem, const TrainSettings& settings) {
  if (problem.layout.trained().size() == 0) refuse("the model has no weights left to train");
  if (settings.patience && !problem.validation) {
    refuse("--patience needs data to score on; add --val or --val-fraction");
  }
  if (problem.validation && problem.validation->images.shape != problem.model.input()) {
    refuse("the {} images are {}, but the training images are {}", problem.validation->name,
           shape_text(problem.validation->images.shape), shape_text(problem.model.input()));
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

Model model_for(const Group& group, const ModelFile& file, const TrainSettings& settings,
                const Task& task) {
  Model model;
  group.agree([&] {
    model = build_model(file, task);
    normalize_with(model, {settings.mean, settings.deviation});
    freeze(model, settings.freeze);
    freeze_except(model, settings.freeze_except);
  });
  return model;
}

}  // namespace

Model load_model(const Group& group, const TrainSettings& settings, const Task& task) {
  return model_for(group, read_model(group, settings), settings, task);
}

Task task_of(const Group& group, const TrainSettings& settings) {
  const DataFile file(group, settings.data, settings.reading);
  const std::string train = training_split(file);
  return {file.shape(train), classes_of(group, file, train, std::nullopt).count()};
}

Problem load_problem(const Group& group, const TrainSettings& settings,
                     std::optional<ImageShape> input) {
  return load_problem(group, settings, read_model(group, settings), input);
}

Problem load_problem(const Group& group, const TrainSettings& settings, const ModelFile& model_file,
                     std::optional<ImageShape> input) {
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

  const Classes classes =
      classes_of(group, file, train, own_file ? own_file->labels(*validation) : std::nullopt);
  const Model model = model_for(group, model_file, settings, {file.shape(train), classes.count()});
  std::optional<ParameterLayout> layout;
  group.agree([&] { layout.emplace(model); });

  Problem problem{model, *layout, classes, file.load(train, &classes), {}};
  if (validation && settings.val_fraction == 0 && !settings.folds)
    problem.validation = validation_file.load(*validation, &classes);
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

SampleStream stream_of(const Problem& problem, const TrainSettings& settings) {
  const auto has = [&](std::string_view kind) {
    return std::ranges::count(settings.augment, kind) > 0;
  };
  return {problem.train,
          {.batch_size = settings.batch_size,
           .steps_per_epoch = settings.steps_per_epoch,
           .shuffle = !settings.no_shuffle,
           .augmentation = {has("flip"), has("crop"), has("erase")},
           .seed = static_cast<std::uint64_t>(settings.seed)}};
}

void warn_of_doubts(const Dataset& data, Log& log) {
  for (const std::string& doubt : data.images.doubts) log.warn(doubt);
}

void describe(const Problem& problem, Log& log) {
  const Index frozen = problem.layout.count() - problem.layout.trained_count();
  log.fact(
      "model",
      fmt::format("{}, {}{}", problem.model.file.name, counted(problem.layout.count(), "parameter"),
                  frozen > 0 ? fmt::format(" ({} frozen)", with_commas(frozen)) : ""));
  const auto& validation = problem.validation;
  log.fact(
      "data",
      fmt::format("{} of {}; {}", counted(problem.train.size(), "image"),
                  shape_text(problem.model.input()),
                  validation ? fmt::format("scored on {}",
                                           counted(validation->size(), validation->name + " image"))
                             : "none to score on"));
  log.fact("classes", fmt::format("{}: {}", problem.classes.count(), problem.classes.summary()));
  warn_of_doubts(problem.train, log);
  if (validation && validation->images.doubts != problem.train.images.doubts) {
    warn_of_doubts(*validation, log);
  }
}

}  // namespace covey
