// From the settings of a run to its problem.

#include <fmt/ranges.h>

#include <ranges>
#include <tuple>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "data/data_file.hpp"
#include "data/label_file.hpp"
#include "formats/imported_model.hpp"
#include "graph/freezing.hpp"
#include "objective/scorer.hpp"
#include "run/holdout.hpp"
#include "train/leaks.hpp"
#include "train/problem.hpp"
#include "train/scaling.hpp"
#include "train/stocktaking.hpp"

namespace covey {
namespace {

/// The split that scores each epoch. One without labels is only there to predict.
std::optional<std::string> validation_split(const DataFile& file) {
  for (const char* split : {"val", "test"}) {
    if (file.find({split}) && file.has_targets(split)) return split;
  }
  return std::nullopt;
}

void check(const Problem& problem, const TrainSettings& settings) {
  if (problem.layout.trained().size() == 0) refuse("the model has no weights left to train");
  if ((settings.patience || settings.monitor) && !problem.validation) {
    refuse("--{} needs data to score on, with labels; add --val or --val-fraction",
           settings.patience ? "patience" : "monitor");
  }
  check_fit(problem.description, settings);
}

/// Finds out from outputs of zero, so that the run need not reach its first validation to learn it.
void require_scores(const Group& group, const Problem& problem, const Dataset& data,
                    const TrainSettings& settings) {
  const std::unique_ptr<Scorer> scorer = problem.objective().scorer(data);
  const std::vector<double> zeros(problem.task().output_shape(data.inputs.shape).size());
  const Range share = Range{0, data.size()}.part(group.rank(), group.size());
  for (Index sample = share.begin; sample < share.end; ++sample) scorer->add(sample, zeros);
  const Scores scores = scorer->finish(group).scores;
  group.agree([&] {
    if (!scores.has(kAccuracy) && !scores.has(kMae))
      refuse("all the targets of the {} data are ignored", data.name);
    if (scores.has(settings.monitored())) return;
    refuse("the {} data has too few different targets to give the {} that --monitor names",
           data.name, settings.monitor->name);
  });
}

/// Opens the data as an earlier launch has read it, or else as the model suggests.
DataFile open_training_data(const Group& group, const TrainSettings& settings,
                            const std::optional<Shape>& input) {
  const ModelFile& model = settings.model_file;
  const std::optional<Graph> own = try_graph(model, ModelEnds::of(input, 2));
  const std::optional<Graph> any = own ? own : try_graph(model, ModelEnds::of(Shape{64, 64, 1}, 2));
  ModelClues clues{input, any && any->output().pixels() > 1};
  if (own && !input) clues.input = own->input();
  clues.is_trained = clues.input && conventions_of(model) && settings.patch.empty();
  return {group, settings.data, settings.reading, clues};
}

/// Its images are prepared and divided as those for training are.
DataFile open_validation_data(const Group& group, const TrainSettings& settings,
                              const Split& train) {
  ReadOptions reading = settings.reading;
  reading.pixel_scale = train.file.pixel_scale();
  if (labels_file(reading.labels)) reading.labels.clear();
  return {group,
          settings.val,
          reading,
          {train.file.shape(train.name), false, true, !settings.patch.empty(),
           train.file.resize(train.name)}};
}

std::optional<Shape> patch_of(const Shape& sample, const std::vector<Index>& sides) {
  if (sides.empty()) return std::nullopt;
  Shape patch = sample;
  const int axes = sample.rank() - 1;
  for (int axis = 0; axis < axes; ++axis) {
    patch[axis] = sides[axis % sides.size()];
    if (patch[axis] <= sample[axis] && (sides.size() == 1 || std::ssize(sides) == axes)) continue;
    throw AgreedError(Status::usage,
                      fmt::format("--patch {} does not fit into samples of {}",
                                  fmt::join(sides, "x"), shape_text(sample.spatial())));
  }
  return patch;
}

/// Without what follows from the samples that are trained on.
Description outline(const Group& group, const TrainSettings& settings, const Split& train,
                    const std::optional<Split>& validation,
                    const Description* precedent = nullptr) {
  const Shape input = train.file.shape(train.name);
  const std::optional<Shape> patch = patch_of(input, settings.patch);
  ModelFile model = settings.model_file;
  if (settings.edition != Edition::first)
    group.agree([&] { model = with_axes_of({input, settings.reading.layout}, model); });
  const Task task = precedent != nullptr ? precedent->task()
                                         : infer_task(group, model, patch.value_or(input), train,
                                                      validation, settings.task);
  return {model,
          input,
          make_objective(task),
          train.file.pixel_scale(),
          patch,
          settings.task.standardize,
          train.file.resize(train.name)};
}

/// The input's mean and deviation go into the file's text, since that is what a saved model is made
/// from.
Graph graph_for(const Group& group, Description& description, const TrainSettings& settings,
                const Normalization& normalization) {
  Graph graph;
  group.agree([&] {
    graph = description.graph();
    if (normalization != Normalization{}) {
      description.model =
          with_normalization(description.model, normalization, graph.input().channels());
      graph = description.graph();
    }
    if (graph.standardizes_samples() && description.input.pixels() == 1) {
      refuse("--standardize=sample needs samples of more than one pixel");
    }
    freeze(graph, settings.freeze, settings.freeze_except);
  });
  return graph;
}

/// Whether the run would choose by the test split, unless it held out other samples.
bool would_choose_by_test(const DataFile& file, const TrainSettings& settings) {
  return settings.chooses() && settings.edition != Edition::first && !holds_out(settings) &&
         settings.val.empty() && validation_split(file) == "test";
}

Dataset load_validation(const Group& group, const Description& description, const Split& split,
                        const std::string& name) {
  if (const Shape shape = split.file.shape(split.name); !description.takes(shape)) {
    throw AgreedError(
        Status::usage,
        fmt::format("the {0} {1}s are {2}, but the training {1}s are {3}", name, sample_noun(shape),
                    shape_text(shape), shape_text(description.input)));
  }
  Dataset data = split.file.load(
      split.name, description.objective->read_targets(group, split.file, split.name));
  data.name = name;
  return data;
}

Splits splits_of(const Problem& problem, const DataFile& file, const std::optional<Split>& other,
                 const TrainSettings& settings) {
  const Split train{file, training_split(file, settings)};
  if (!problem.validation || other) return {train, other};
  return {train, holds_out(settings) ? train : Split{file, problem.validation->name}};
}

/// Makes a problem, part by part.
class Loader {
 public:
  Loader(const Group& group, const TrainSettings& settings, const Lineage& lineage,
         const DataFile& file, const std::optional<Split>& other)
      : group_(group),
        settings_(settings),
        lineage_(lineage),
        file_(file),
        other_(other),
        split_{file, training_split(file, settings)},
        precedent_(lineage.description_for(settings, file.shape(split_.name))),
        has_begun_(lineage.has_begun && precedent_ != nullptr),
        description_(outline(group, settings, split_, other, precedent_)),
        start_(lineage.start.value_or(StartingWeights{})) {
    if (has_begun_) {
      origin_ = Origin::of(*precedent_, {});
    } else if (settings.edition != Edition::first) {
      origin_ = start_.origin;
    }
  }

  Problem load() {
    group_.agree([&] { description_.graph(); });  // a mistake in it should not wait for the data
    try {
      load_samples();
    } catch (const AgreedError& error) {
      if (!has_begun_) throw;
      throw AgreedError(error.status(),
                        fmt::format("{}\nThe run that is to be continued began on other data. "
                                    "Restore that, choose another --out, or give --overwrite.",
                                    error.what()));
    }
    const Graph graph = fit();
    std::optional<Problem> problem;
    group_.agree([&] {
      problem.emplace(description_, graph, ParameterLayout(graph), train_, validation_, guide_);
      problem->start = start_;
      check(*problem, settings_);
    });
    return std::move(*problem);
  }

 private:
  void load_samples() {
    const Objective& objective = *description_.objective;
    train_ = load_training_split(group_, file_, objective, settings_);
    group_.agree([&] { settle_scale(); });
    if (holds_out(settings_)) {
      group_.agree([&] {
        std::tie(train_, validation_) = split_off(train_, objective, settings_);
        if (!settings_.folds || !settings_.is_steered() || settings_.edition == Edition::first)
          return;
        std::tie(train_, guide_) = split_off_share(train_, kShareToChooseBy, objective, settings_);
        guide_->name = "guide";
      });
      return;
    }
    if (other_) {
      validation_ = load_validation(group_, description_, *other_, name_of_other());
    } else if (const std::optional<std::string> split = validation_split(file_)) {
      validation_ = load_validation(group_, description_, {file_, *split}, *split);
    }
    if (validation_) group_.agree([&] { match_scale(*validation_, description_, settings_); });
  }

  /// A test split stays one, though --val has named its file.
  std::string name_of_other() const {
    if (other_->name != "test" || settings_.edition == Edition::first) return "val";
    if (lineage_.has_begun) return lineage_.precedent->provenance.validation_name;
    const Accepted& accepted = settings_.reading.accepted;
    group_.agree([&] {
      if (!settings_.chooses()) return;
      accepted.confirmed(Risk::test,
                         fmt::format("--val {} gives a test split, which must not choose. Give "
                                     "data with a val split, or --val-fraction instead",
                                     settings_.val));
    });
    return accepted.has(Risk::test) ? "val" : "test";
  }

  void settle_scale() {
    if (!has_begun_) {
      inherit_scale(description_, train_, origin_, settings_);
    } else if (!settings_.init.empty() && !settings_.reading.pixel_scale) {
      description_.pixel_scale = precedent_->pixel_scale;
      train_.inputs.divisor = precedent_->pixel_scale.value_or(train_.inputs.divisor);
    }
    if (has_begun_) description_.standardize = precedent_->standardize;
    description_.range = train_.seen_range();
    description_.bulk = train_.seen_bulk();
  }

  /// Completes the description from the samples that are trained on, and returns its graph.
  Graph fit() {
    if (!has_begun_) {
      const Task task = fitted_task(group_, description_.task(), train_, settings_.task);
      description_.objective = make_objective(with_inherited_scaling(task, origin_, settings_));
    }
    return graph_for(
        group_, description_, settings_,
        input_normalization(group_, description_, train_, origin_, settings_, has_begun_));
  }

  const Group& group_;
  const TrainSettings& settings_;
  const Lineage& lineage_;
  const DataFile& file_;
  const std::optional<Split>& other_;  ///< of --val
  Split split_;
  const Description* precedent_;
  bool has_begun_;
  Description description_;
  StartingWeights start_;
  Origin origin_;  ///< whose scaling holds: the run's own once it has begun
  Dataset train_;
  std::optional<Dataset> validation_, guide_;
};

}  // namespace

Graph load_graph(const Group& group, const TrainSettings& settings, const ModelEnds& ends) {
  Description description{settings.model_file};
  group.agree([&] {
    const Graph graph = read_graph(description.model, ends);
    description.input = graph.input();
    description.objective = make_objective(assumed_task(graph, settings.task));
  });
  description.patch = patch_of(description.input, settings.patch);
  return graph_for(group, description, settings, {settings.mean, settings.deviation});
}

std::pair<Graph, Task> outline_problem(const Group& group, const TrainSettings& settings) {
  const DataFile file = open_training_data(group, settings, {});
  Description description = outline(group, settings, {file, training_split(file, settings)}, {});
  return {graph_for(group, description, settings, {settings.mean, settings.deviation}),
          description.task()};
}

Problem load_problem(const Group& group, TrainSettings settings, const Lineage& lineage) {
  const Stopwatch clock;
  const DataFile file = open_training_data(group, settings, lineage.input_for(settings));
  const bool holds_out_unasked = would_choose_by_test(file, settings);
  if (holds_out_unasked) settings = holding_out_unasked(settings);
  std::optional<DataFile> other_file;
  std::optional<Split> other;
  if (!settings.val.empty()) {
    other_file.emplace(
        open_validation_data(group, settings, {file, training_split(file, settings)}));
    other.emplace(*other_file, other_file->require({"val", "test", "root"}));
  }

  Problem problem = Loader(group, settings, lineage, file, other).load();
  problem.holds_out_unasked = holds_out_unasked;
  take_stock(group, settings, problem);
  if (!holds_out(settings) && !other && file.find({"val"}) && !file.has_targets("val"))
    problem.warnings.emplace_back("the split val has no labels, so it is not scored");
  if (!lineage.has_begun) {
    if (settings.edition != Edition::first)
      check_for_leaks(group, problem, splits_of(problem, file, other, settings), settings);
    for (const auto& data : {problem.validation, problem.guide}) {
      if (data && (settings.monitor || settings.task.ignored))
        require_scores(group, problem, *data, settings);
    }
  }
  problem.seconds_to_load = clock.seconds();
  return problem;
}

}  // namespace covey
