#include "objective/task.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

std::string_view noun_of(const Task& task) {
  return task.picks_a_class() ? "class" : task.has_many_labels() ? "label" : "value";
}

std::string numbers_text(const std::vector<double>& numbers) {
  constexpr std::size_t kShown = 10;
  return fmt::format("{:.4g}{}",
                     fmt::join(std::span(numbers).first(std::min(kShown, numbers.size())), ", "),
                     numbers.size() > kShown ? ", ..." : "");
}

bool is_sound(const Task& task) {
  const std::size_t outputs = task.outputs();
  const std::size_t weights =
      task.has_sigmoids() && !task.weighs_samples ? 2 * outputs : task.classes.count();
  const auto& [mean, deviation] = task.scaling;
  const bool has_values =
      task.kind == TaskKind::regression || task.kind == TaskKind::pixel_regression;
  return outputs > 0 && task.classes.labels.size() == task.classes.names.size() &&
         has_values == is_of_values(task.loss) &&
         (!task.has_sigmoids() || !task.picks_a_class() || task.classes.count() == 2) &&
         (task.weights.empty() || task.weights.size() == weights) &&
         mean.size() == deviation.size() && (mean.empty() || mean.size() == outputs);
}

/// Empty if there is none of this name.
template <class List>
List list_in(const std::map<std::string, List>& lists, const std::string& name) {
  return lists.contains(name) ? lists.at(name) : List();
}

MapGeometry geometry_in(const Bundle& legend, const std::string& origin) {
  MapGeometry geometry{.steps = legend.values("map_steps")};
  bool is_whole =
      std::ranges::all_of(geometry.steps, [](double step) { return step > 1e-6 && step < 1e6; });
  for (const auto& [name, sides] :
       {std::pair("map_input", &geometry.input), {"map_output", &geometry.output}}) {
    for (const Index side : list_in(legend.integers, name)) {
      is_whole = is_whole && side > 0 && sides->rank() < Placement::kAxes;
      if (is_whole) sides->append(side);
    }
  }
  const Index axes = std::ssize(geometry.steps);
  if (!is_whole || (axes > 0 && (axes != geometry.input.rank() || axes != geometry.output.rank())))
    refuse("{} is damaged: the sides and the steps of its maps disagree", origin);
  return geometry;
}

}  // namespace

Classes numbered_classes(Index count) {
  Classes classes;
  for (Index label = 0; label < count; ++label) {
    classes.labels.push_back(label);
    classes.names.push_back(std::to_string(label));
  }
  return classes;
}

Shape Task::output_shape(const Shape& input) const {
  return (is_per_pixel() ? geometry.sides_for(input) : Shape{}).with(outputs());
}

std::vector<ScoreKind> Task::scores() const {
  switch (kind) {
    case TaskKind::classification: return {kLoss, kAccuracy, kBalancedAccuracy, kF1, kAuc};
    case TaskKind::multi_label: return {kLoss, kAccuracy, kF1, kAuc, kAveragePrecision};
    case TaskKind::segmentation:
      return {kLoss, kAccuracy, kIou, kDice, kForegroundIou, kForegroundDice};
    case TaskKind::overlapping_masks: return {kLoss, kAccuracy, kIou, kDice};
    case TaskKind::pixel_regression: return {kLoss, kMae, kRmse, kR2, kPsnr};
    case TaskKind::regression: break;
  }
  return {kLoss, kMae, kRmse, kR2};
}

bool Task::reads_as(const Task& other) const {
  return kind == other.kind && classes.labels == other.classes.labels &&
         classes.names == other.classes.names && is_soft == other.is_soft &&
         ignored == other.ignored && geometry == other.geometry;
}

void Task::check_output(const Graph& graph, std::size_t output, std::size_t input) const {
  const Shape &given = graph.output(output), wanted = output_shape(graph.input(input));
  if (given.widened(4) == wanted.widened(4)) return;
  const std::string remedy =
      is_per_pixel()    ? "end with a convolution with filters = \"outputs\", on the targets' size"
      : picks_a_class() ? "end with a dense layer with units = \"classes\""
                        : "end with a dense layer with units = \"outputs\"";
  const std::string each = outputs() < classes.count()
                               ? "the one that --loss bce takes"
                               : "one for each of the " + counted(outputs(), noun_of(*this));
  graph.output_node(output).attributes.reject(fmt::format(
      "the last layer{} gives {} values, not {}{}; {}",
      graph.outputs().size() > 1 ? " of " + graph.outputs()[output].name : "", shape_text(given),
      each,
      is_per_pixel() ? fmt::format(" in each of {} pixels", shape_text(wanted.spatial())) : "",
      remedy));
}

std::string Task::summary() const {
  const std::string count = counted(classes.count(), noun_of(*this));
  return is_per_pixel() ? count + " a pixel" : count;
}

void Task::describe(Log& log) const {
  std::string text =
      fmt::format("{}, with the loss {}", name_of(kind, kTaskNames), name_of(loss, kLossNames));
  if (is_of_values(loss)) text += " on " + summary();
  if (has_one_logit) text += " on one logit";
  if (!geometry.is_plain()) text += ", in " + geometry.text();
  if (loss_weight != 1) text += fmt::format(", times {}", loss_weight);
  if (ignored) text += fmt::format("; the label {} is ignored", *ignored);
  if (!weights.empty()) text += "; class weights " + numbers_text(weights);
  if (!scaling.mean.empty()) {
    text += fmt::format("; standardised with mean {} and deviation {}", numbers_text(scaling.mean),
                        numbers_text(scaling.deviation));
  }
  log.fact("task", text);
  if (is_of_values(loss)) return;
  log.fact(picks_a_class() ? "classes" : "labels",
           fmt::format("{}: {}", classes.count(), classes.summary()));
}

Bundle Task::legend() const {
  Bundle legend;
  legend.strings[is_of_values(loss) ? "value_names" : "class_names"] = classes.names;
  if (!is_of_values(loss)) legend.integers["class_labels"] = classes.labels;
  if (kind != TaskKind::classification || loss != LossKind::cross_entropy) {
    legend.strings["task"] = {std::string(name_of(kind, kTaskNames))};
    legend.strings["loss"] = {std::string(name_of(loss, kLossNames))};
  }
  if (is_soft) legend.integers["soft_labels"] = {1};
  if (has_one_logit) legend.integers["one_logit"] = {1};
  if (weighs_samples) legend.integers["weighs_samples"] = {1};
  if (loss_weight != 1) legend.numbers["loss_weight"] = Numbers::list({loss_weight});
  if (ignored) legend.integers["ignore_label"] = {*ignored};
  if (!weights.empty()) legend.numbers["class_weights"] = Numbers::list(weights);
  if (!scaling.mean.empty()) {
    legend.numbers["target_mean"] = Numbers::list(scaling.mean);
    legend.numbers["target_std"] = Numbers::list(scaling.deviation);
  }
  if (!geometry.is_plain()) {
    legend.integers["map_input"] = {geometry.input.begin(), geometry.input.end()};
    legend.integers["map_output"] = {geometry.output.begin(), geometry.output.end()};
    if (geometry.is_tied()) legend.numbers["map_steps"] = Numbers::list(geometry.steps);
  }
  return legend;
}

Task Task::from_legend(const Bundle& legend, const std::string& origin) {
  Task task{
      .classes = {list_in(legend.integers, "class_labels"), list_in(legend.strings, "class_names")},
      .is_soft = legend.integers.contains("soft_labels"),
      .weights = legend.values("class_weights"),
      .scaling = {legend.values("target_mean"), legend.values("target_std")},
      .has_one_logit = legend.integers.contains("one_logit"),
      .weighs_samples = legend.integers.contains("weighs_samples"),
      .geometry = geometry_in(legend, origin)};
  for (const double weight : legend.values("loss_weight")) task.loss_weight = weight;
  for (const std::string& name : list_in(legend.strings, "task")) {
    task.kind = TaskKind(choose(name, kTaskNames, "task in " + origin));
  }
  for (const std::string& name : list_in(legend.strings, "loss")) {
    task.loss = LossKind(choose(name, kLossNames, "loss in " + origin));
  }
  for (const Index label : list_in(legend.integers, "ignore_label")) task.ignored = label;
  if (is_of_values(task.loss)) {
    const std::vector<std::string> names = list_in(legend.strings, "value_names");
    task.classes = {numbered_classes(std::ssize(names)).labels, names};
  }
  if (!is_sound(task))
    refuse("{} is damaged: its lists of what the outputs stand for disagree", origin);
  return task;
}

}  // namespace covey
