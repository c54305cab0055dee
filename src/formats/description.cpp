#include "formats/description.hpp"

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

Graph Description::graph() const {
  Graph graph = read_graph(
      model, {patch.value_or(input), task().outputs(), standardize == Standardize::sample});
  task().check_output(graph);
  return graph;
}

bool Description::takes(const Shape& sample) const {
  return patch ? sample.rank() == input.rank() && sample.channels() == input.channels()
               : sample == input;
}

void broadcast(const Group& group, Description& description) {
  group.broadcast(description.model.name);
  group.broadcast(description.model.text);
  description.input = group.broadcast_value(description.input);
  description.pixel_scale = group.broadcast_value(description.pixel_scale);
  description.patch = group.broadcast_value(description.patch);
  description.standardize = group.broadcast_value(description.standardize);
  Bundle legend = group.is_chief() ? description.task().legend() : Bundle{};
  broadcast(group, legend.strings);
  broadcast(group, legend.integers);
  broadcast(group, legend.numbers);
  description.objective = make_objective(Task::from_legend(legend, description.model.name));
}

}  // namespace covey
