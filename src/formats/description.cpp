#include "formats/description.hpp"

#include "base/error.hpp"
#include "formats/onnx_origin.hpp"
#include "objective/graph_geometry.hpp"

namespace covey {
namespace {

template <class List>
void broadcast(const Group& group, std::map<std::string, List>& lists) {
  std::vector<std::string> names;
  names.reserve(lists.size());
  for (const auto& [name, list] : lists) names.push_back(name);
  group.broadcast(names);
  for (const std::string& name : names) group.broadcast(lists[name]);
}

void broadcast(const Group& group, std::map<std::string, Numbers>& all) {
  std::map<std::string, std::vector<double>> lists;
  for (const auto& [name, numbers] : all) lists[name] = numbers.values;
  broadcast(group, lists);
  for (const auto& [name, list] : lists) all[name] = Numbers::list(list);
}

Head head_of(const ModelFile& model, const Shape& input) {
  const std::optional<Conventions> imported = conventions_of(model);
  const std::optional<Graph> graph =
      try_graph(model, ModelEnds::of(input, imported ? std::nullopt : std::optional<Index>(2)));
  const auto keeps_its_outputs = [&] {
    const std::optional<Graph> other = try_graph(model, ModelEnds::of(input, 3));
    return other && other->output() == graph->output();
  };
  Head head{model.name};
  if (graph && (imported || keeps_its_outputs())) head.outputs = graph->output().channels();
  head.gives_maps = graph && graph->output().pixels() > 1;
  if (graph) head.geometry = geometry_of(*graph);
  head.ends_in_sigmoid = imported && imported->ending() == Ending::sigmoid;
  head.is_of_keras = imported && imported->defaults.contains("formulas");
  return head;
}

/// The task, with what an earlier training chose for such targets and the settings leave open.
Task continued(Task task, const Task& earlier, const TaskSettings& settings) {
  if (task.kind != earlier.kind || task.classes.labels != earlier.classes.labels) return task;
  task.scaling = earlier.scaling;
  if (!task.classes.are_named()) task.classes = earlier.classes;
  if (task.loss != earlier.loss || task.classes.names != earlier.classes.names) return task;
  if (settings.loss_weights.empty()) task.loss_weight = earlier.loss_weight;
  if (!settings.weighs_classes()) {
    task.weights = earlier.weights;
    task.weighs_samples = earlier.weighs_samples;
  }
  return task;
}

}  // namespace

void broadcast(const Group& group, ModelFile& file) {
  for (std::string* text : {&file.name, &file.text, &file.original}) group.broadcast(*text);
  group.broadcast(file.warnings);
  file.has_weights = group.broadcast_value(file.has_weights);
}

Graph Description::graph() const {
  Graph graph = read_graph(model, {{{patch.value_or(input), standardize == Standardize::sample}},
                                   {{task().outputs(), is_of_values(task().loss)}}});
  task().check_output(graph);
  return graph;
}

bool Description::takes(const Shape& sample) const {
  return patch ? sample.rank() == input.rank() && sample.channels() == input.channels()
               : sample == input;
}

Task infer_task(const Group& group, const ModelFile& model, const Shape& input, const Split& train,
                const std::optional<Split>& validation, const TaskSettings& settings) {
  Head head = head_of(model, input);
  std::optional<Task> earlier;
  group.agree([&] { earlier = exported_task(model); });
  if (!earlier) return infer_task(group, train, validation, settings, head);
  TaskSettings known = settings;
  if (!known.ignored && train.file.numbers(train.name, head.sides_for(train)))
    known.ignored = earlier->ignored;
  if (!known.loss && earlier->is_soft) known.loss = earlier->loss;
  if (earlier->picks_a_class()) head.labels = earlier->classes.labels;
  return continued(infer_task(group, train, validation, known, head), *earlier, settings);
}

TaskSettings compiled_settings(const ModelFile& model) {
  const Conventions conventions = conventions_of(model).value_or(Conventions{});
  TaskSettings settings;
  for (const Option& option : options_of(settings)) {
    if (conventions.defaults.contains(option.name))
      option.set(conventions.defaults.at(option.name));
  }
  return settings;
}

Description assumed_description(const ModelFile& model) {
  const Graph graph = read_graph(model, {});
  const Conventions conventions = conventions_of(model).value_or(Conventions{});
  TaskSettings settings = compiled_settings(model);
  if (!settings.loss && conventions.ending() == Ending::sigmoid) settings.loss = LossKind::bce;
  const std::optional<Task> own = exported_task(model);
  Description description{model, graph.input(),
                          make_objective(own ? *own : assumed_task(graph, settings))};
  if (conventions.defaults.contains("pixel-scale"))
    description.pixel_scale = parse_number<double>(conventions.defaults.at("pixel-scale"));
  return description;
}

void broadcast(const Group& group, Description& description) {
  broadcast(group, description.model);
  description.input = group.broadcast_value(description.input);
  description.pixel_scale = group.broadcast_value(description.pixel_scale);
  description.patch = group.broadcast_value(description.patch);
  description.standardize = group.broadcast_value(description.standardize);
  description.resize = group.broadcast_value(description.resize);
  description.bulk = group.broadcast_value(description.bulk);
  description.range = group.broadcast_value(description.range);
  Bundle legend = group.is_chief() ? description.task().legend() : Bundle{};
  broadcast(group, legend.strings);
  broadcast(group, legend.integers);
  broadcast(group, legend.numbers);
  description.objective = make_objective(Task::from_legend(legend, description.model.name));
}

}  // namespace covey
