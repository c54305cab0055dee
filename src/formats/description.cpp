#include "formats/description.hpp"

#include "base/error.hpp"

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

}  // namespace

void broadcast(const Group& group, ModelFile& file) {
  for (std::string* text : {&file.name, &file.text, &file.original}) group.broadcast(*text);
  group.broadcast(file.warnings);
  file.has_weights = group.broadcast_value(file.has_weights);
}

Graph Description::graph() const {
  Graph graph = read_graph(model, {patch.value_or(input), task().outputs(),
                                   standardize == Standardize::sample, is_of_values(task().loss)});
  task().check_output(graph);
  return graph;
}

bool Description::takes(const Shape& sample) const {
  return patch ? sample.rank() == input.rank() && sample.channels() == input.channels()
               : sample == input;
}

Task infer_task(const Group& group, const ModelFile& model, const Shape& input, const Split& train,
                const std::optional<Split>& validation, const TaskSettings& settings) {
  const auto output_for = [&](std::optional<Index> outputs) {
    const std::optional<Graph> graph = try_graph(model, {input, outputs});
    return graph ? std::optional(graph->output()) : std::nullopt;
  };
  const std::optional<Conventions> imported = settings.loss ? std::nullopt : conventions_of(model);
  if (imported &&
      (imported->ending == Ending::sigmoid || output_for({}).value_or(Shape{2}).channels() == 1)) {
    TaskSettings binary = settings;
    binary.loss = LossKind::bce;
    try {
      return infer_task(group, train, validation, binary, output_for);
    } catch (const AgreedError&) {  // NOLINT(bugprone-empty-catch): the targets are not 0 and 1
    }
  }
  return infer_task(group, train, validation, settings, output_for);
}

Description assumed_description(const ModelFile& model) {
  Description description{model};
  const Conventions conventions = conventions_of(model).value_or(Conventions{});
  TaskSettings settings;
  if (conventions.ending == Ending::sigmoid) settings.loss = LossKind::bce;
  for (const auto& [option, value] : conventions.defaults) {
    if (option == "loss") settings.loss = LossKind(choose(value, kLossNames, "loss"));
    if (option == "pixel-scale") description.pixel_scale = parse_number<double>(value);
  }
  const Graph graph = read_graph(model, {});
  description.input = graph.input();
  description.objective = make_objective(assumed_task(graph, settings));
  return description;
}

void broadcast(const Group& group, Description& description) {
  broadcast(group, description.model);
  description.input = group.broadcast_value(description.input);
  description.pixel_scale = group.broadcast_value(description.pixel_scale);
  description.patch = group.broadcast_value(description.patch);
  description.standardize = group.broadcast_value(description.standardize);
  description.resize = group.broadcast_value(description.resize);
  description.range = group.broadcast_value(description.range);
  Bundle legend = group.is_chief() ? description.task().legend() : Bundle{};
  broadcast(group, legend.strings);
  broadcast(group, legend.integers);
  broadcast(group, legend.numbers);
  description.objective = make_objective(Task::from_legend(legend, description.model.name));
}

}  // namespace covey
