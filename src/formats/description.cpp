#include "formats/description.hpp"

namespace covey {
namespace {

template <class List>
void broadcast(const Group& group, std::map<std::string, List>& lists) {
  std::vector<std::string> names;
  for (const auto& [name, list] : lists) names.push_back(name);
  group.broadcast(names);
  for (const std::string& name : names) group.broadcast(lists[name]);
}

}  // namespace

void broadcast(const Group& group, Description& description) {
  group.broadcast(description.model.name);
  group.broadcast(description.model.text);
  description.input = group.broadcast_value(description.input);
  description.pixel_scale = group.broadcast_value(description.pixel_scale);
  Legend legend = group.is_chief() ? description.objective->legend() : Legend{};
  broadcast(group, legend.texts);
  broadcast(group, legend.numbers);
  description.objective = stored_objective(legend);
}

}  // namespace covey
