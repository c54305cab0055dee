#include "graph/head_nodes.hpp"

#include <algorithm>

namespace covey {

std::vector<int> head_nodes(const Graph& graph, int output) {
  std::vector<bool> is_reached(output + 1);
  is_reached[output] = true;
  std::vector<int> heads;
  for (int i = output; i >= 0; --i) {
    const Node& node = graph.nodes()[i];
    if (!is_reached[i]) continue;
    if (std::ranges::any_of(graph.parameters_of(node),
                            [](const Parameter* p) { return is_filters(*p); })) {
      heads.push_back(i);
    } else {
      for (const int input : node.inputs) is_reached[input] = true;
    }
  }
  return heads;
}

}  // namespace covey
