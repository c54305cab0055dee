#include "compile/choose_layouts.hpp"

namespace covey {

void choose_layouts(Graph& graph) {
  /// What the later nodes make of a value in another order.
  struct Readers {
    bool mind = false;
    std::vector<int> absorbing;
  };
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<int> uses = graph.uses();
  const auto is_own_weight = [&](int node) { return nodes[node].parameter && uses[node] == 1; };
  std::vector<Readers> readers(nodes.size());
  for (const Port& output : graph.outputs()) readers[output.node].mind = true;

  for (int i = static_cast<int>(nodes.size()) - 1; i >= 0; --i) {
    if (nodes[i].parameter) continue;
    Reordering reordering = nodes[i].operation->reordering();
    if (reordering == Reordering::absorbed && !is_own_weight(nodes[i].inputs[1]))
      reordering = Reordering::matters;
    const Readers& later = readers[i];
    if (reordering == Reordering::caused && !later.mind)
      graph.keep_memory_order(i, later.absorbing);
    for (const int input : nodes[i].inputs) {
      auto& [mind, absorbing] = readers[input];
      if (reordering == Reordering::absorbed) {
        absorbing.push_back(i);
      } else if (reordering == Reordering::passes && !later.mind) {
        absorbing.insert(absorbing.end(), later.absorbing.begin(), later.absorbing.end());
      } else {
        mind = true;
      }
    }
  }
}

}  // namespace covey
