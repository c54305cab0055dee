// From the settings of a run to its problem.
#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "objective/joint_scorer.hpp"
#include "run/holdout.hpp"
#include "train/leaks.hpp"
#include "train/outline.hpp"
#include "train/scaling.hpp"
#include "train/stocktaking.hpp"

namespace covey {
namespace {

/// The split that scores each epoch. One without labels is only there to predict.
std::optional<std::string> validation_split(const FieldFiles& files,
                                            const TrainSettings& settings) {
  const bool needs_labels = !port_names(settings.model_file).labelled.empty();
  for (const char* split : {"val", "test"}) {
    if (files.lead().find({split}) && (!needs_labels || files.has_targets(split))) return split;
  }
  return std::nullopt;
}

void check(const Problem& problem, const TrainSettings& settings) {
  if (problem.layout.trained().size() == 0) refuse("the model has no weights left to train");
  if (settings.accumulate > 1 && problem.graph.mixes_samples()) {
    refuse(
        "the model mixes the samples of a batch, so --accumulate would change its result; leave "
        "that out, and use more ranks or --recompute on");
  }
  if ((settings.patience || settings.monitor || settings.restore_best) && !problem.validation) {
    refuse("--{} needs data to score on, with labels; add --val or --val-fraction",
           settings.patience  ? "patience"
           : settings.monitor ? "monitor"
                              : "restore-best");
  }
  check_fit(problem.description, settings);
  for (std::size_t i = 0; i < problem.outputs().targets.size() &&
                          (settings.augment.moves_pixels() || settings.augment.mixup);
       ++i) {
    problem.outputs().targets[i].check_movable(
        settings.augment, problem.description.lead().network_shape(),
        classes_in(problem.train, i).has_value(), settings.reading.accepted);
  }
}

/// Finds out from outputs of zero, so that the run need not reach its first validation to learn it.
void require_scores(const Group& group, const Problem& problem, const SampleSet& data,
                    const TrainSettings& settings) {
  if (problem.outputs().have_roles()) return;
  JointScorer scorer(problem.outputs(), data);
  const Range share = Range{0, data.size()}.part(group.rank(), group.size());
  for (const Outputs::Trained& output : problem.outputs().trained()) {
    for (Index sample = share.begin; sample < share.end; ++sample)
      scorer.add(sample, output.index,
                 std::vector<double>(output.task().output_shape(data.shape_of(sample)).size()));
  }
  const Scores scores = scorer.finish(group).scores;
  group.agree([&] {
    for (const Outputs::Trained& output : problem.outputs().trained()) {
      if (scores.has(kAccuracy.of(output.name)) || scores.has(kMae.of(output.name))) continue;
      refuse("all the {}targets of the {} data are ignored", output.prefix(" "), data.name);
    }
    const ScoreKind monitored = settings.monitored();
    if (scores.has(monitored) || std::ranges::count(settings.script_scores, monitored.key()) > 0)
      return;
    refuse("the {} data has too few different targets to give the {} that --monitor names",
           data.name, settings.monitor->key());
  });
}

/// Whether the run would choose by the test split, unless it held out other samples.
bool would_choose_by_test(const FieldFiles& files, const TrainSettings& settings) {
  return settings.chooses() && settings.edition != Edition::first && !holds_out(settings) &&
         settings.val.empty() && validation_split(files, settings) == "test";
}

/// For a few samples of fed data, which may be too few to divide.
TrainSettings holding_nothing_out(TrainSettings settings) {
  if (!holds_out(settings)) return settings;
  settings.val_fraction = 0;
  settings.folds = settings.fold = settings.patience = std::nullopt;
  settings.monitor.reset();
  settings.groups = kNoGroups;
  return settings;
}

SampleSet load_validation(const Group& group, const Description& description,
                          const FieldSplit& split, const std::string& name) {
  const std::vector<Shape> shapes = split.files.shapes(split.name);
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (description.takes(shapes, i)) continue;
    throw AgreedError(Status::usage,
                      fmt::format("the {0} {1}s are {2}, but the training {1}s are {3}; --patch "
                                  "lets a model take any size, and --size gives all one",
                                  name, sample_noun(shapes[i]), shape_text(shapes[i]),
                                  shape_text(description.inputs[i].shape)));
  }
  SampleSet data = description.outputs.load(group, split.files, split.name);
  data.name = name;
  return data;
}

Splits splits_of(const Problem& problem, const FieldSplit& train,
                 const std::optional<FieldSplit>& other, const TrainSettings& settings) {
  if (other) return {train, other->lead()};
  if (!problem.validation) return {train};
  return {train,
          holds_out(settings) ? train.lead() : Split{train.files.lead(), problem.validation->name}};
}

/// With several outputs, class weights are for those that have classes, if any has.
TaskSettings settings_for(const Outputs::Trained& output, const Outputs& all,
                          TaskSettings settings) {
  const auto takes_weights = [](const Outputs::Trained& one) {
    return !is_of_values(one.task().loss) && one.task().loss != LossKind::dice;
  };
  if (takes_weights(output) || std::ranges::none_of(all.trained(), takes_weights)) return settings;
  settings.balances_classes = false;
  settings.class_weights.clear();
  return settings;
}

/// Makes a problem, part by part.
class Loader {
 public:
  Loader(const Group& group, const TrainSettings& settings, const Lineage& lineage,
         const FieldSplit& split, const std::optional<FieldSplit>& other)
      : group_(group),
        settings_(settings),
        lineage_(lineage),
        files_(split.files),
        other_(other),
        precedent_(lineage.description_for(settings, files_, files_.shapes(split.name))),
        has_begun_(lineage.has_begun && precedent_ != nullptr),
        description_(first_description(group, settings, split, other, precedent_)),
        start_(lineage.start.value_or(StartingWeights{})) {
    if (has_begun_) {
      origin_ = Origin::of(*precedent_, {});
    } else if (settings.edition != Edition::first) {
      origin_ = start_.origin;
    }
  }

  Problem load() {
    group_.agree([&] { plan_scaling(); });  // a mistake in the model should not wait for the data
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
  void plan_scaling() {
    const Graph graph = description_.graph();
    for (std::size_t i = 0; i < description_.inputs.size(); ++i)
      scalings_.emplace_back(settings_, description_, i, origin_.input(description_, i),
                             normalization_of(graph, i));
  }

  void load_samples() {
    train_ = load_training_split(group_, files_, description_.outputs, settings_);
    group_.agree([&] {
      for (std::size_t i = 0; i < scalings_.size(); ++i)
        scalings_[i].settle(description_.inputs[i], train_.inputs[i], has_begun_);
    });
    if (holds_out(settings_)) return group_.agree([&] { hold_samples_out(); });

    if (other_) {
      validation_ = load_validation(group_, description_, *other_, name_of_other());
    } else if (const std::optional<std::string> split = validation_split(files_, settings_)) {
      validation_ = load_validation(group_, description_, {files_, *split}, *split);
    }
    group_.agree([&] {
      for (std::size_t i = 0; validation_ && i < scalings_.size(); ++i)
        scalings_[i].match(description_.inputs[i], validation_->inputs[i]);
    });
  }

  void hold_samples_out() {
    const Outputs& outputs = description_.outputs;
    std::tie(train_, validation_) = split_off(train_, outputs, settings_);
    if (!settings_.folds || !settings_.is_steered() || settings_.edition == Edition::first) return;
    std::tie(train_, guide_) = split_off_share(train_, kShareToChooseBy, outputs, settings_);
    guide_->name = "guide";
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

  /// Completes the description from the samples that are trained on, and returns its graph.
  Graph fit() {
    Outputs& outputs = description_.outputs;
    for (const Outputs::Trained& output :
         has_begun_ ? std::vector<Outputs::Trained>() : outputs.trained()) {
      const Task task = fitted_task(group_, output.task(), train_.of_output(output.index),
                                    settings_for(output, outputs, settings_.task));
      outputs.all[output.index].objective =
          make_objective(with_inherited_scaling(task, origin_.output(output).scaling, settings_));
    }
    for (std::size_t i = 0; i < scalings_.size(); ++i)
      description_.inputs[i].normalization =
          scalings_[i].normalization(group_, train_.of_input(i), has_begun_);
    return settled_graph(group_, description_, settings_);
  }

  const Group& group_;
  const TrainSettings& settings_;
  const Lineage& lineage_;
  const FieldFiles& files_;
  const std::optional<FieldSplit>& other_;  ///< of --val
  const Description* precedent_;
  bool has_begun_;
  Description description_;
  StartingWeights start_;
  Origin origin_;  ///< whose scaling holds: the run's own once it has begun
  std::vector<InputScaling> scalings_;
  SampleSet train_;
  std::optional<SampleSet> validation_, guide_;
};

}  // namespace

Problem load_problem(const Group& group, TrainSettings settings, const Lineage& lineage) {
  const Stopwatch clock;
  settings.reading.feeding.seed = settings.seed;
  const FieldFiles files = open_training_data(group, settings, lineage.inputs_for(settings));
  if (files.is_only_sample()) settings = holding_nothing_out(settings);
  const bool holds_out_unasked = would_choose_by_test(files, settings);
  if (holds_out_unasked) settings = holding_out_unasked(settings);

  const FieldSplit train{files, training_split(files.lead(), settings)};
  std::optional<FieldFiles> other_files;
  std::optional<FieldSplit> other;
  if (!settings.val.empty()) {
    other_files.emplace(open_validation_data(group, settings, train));
    other.emplace(*other_files, other_files->lead().require({"val", "test", "root"}));
  }

  Problem problem = Loader(group, settings, lineage, train, other).load();
  problem.holds_out_unasked = holds_out_unasked;
  take_stock(group, settings, problem);
  if (!holds_out(settings) && !other && files.lead().find({"val"}) &&
      validation_split(files, settings) != "val")
    problem.warnings.emplace_back("the split val has no labels, so it is not scored");
  for (const Outputs::Trained& output : problem.outputs().trained()) {
    const auto& scored = problem.validation;
    if (!scored || !problem.train.targets[output.index].weights ||
        scored->targets[output.index].weights)
      continue;
    problem.warnings.push_back(
        fmt::format("the {} data has no array for --sample-weights, so its {} is not weighted",
                    scored->name, kLoss.of(output.name).key()));
  }
  if (!lineage.has_begun) {
    if (settings.edition != Edition::first)
      check_for_leaks(group, problem, splits_of(problem, train, other, settings), settings);
    for (const auto& data : {problem.validation, problem.guide}) {
      const auto has_gaps = [](const SampleSet::Targets& targets) {
        return targets.review.has_gaps();
      };
      if (data && (settings.monitor || settings.task.ignored ||
                   std::ranges::any_of(data->targets, has_gaps)))
        require_scores(group, problem, *data, settings);
    }
  }
  problem.seconds_to_load = clock.seconds();
  return problem;
}

}  // namespace covey
