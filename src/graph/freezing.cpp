#include "graph/freezing.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// For each layer, whether one of the names that `option` was given covers it.
std::vector<bool> covered(const Graph& graph, const std::vector<std::string>& names,
                          std::string_view option) {
  std::vector<bool> all(graph.layers().size());
  for (const std::string& name : names) {
    std::vector<std::string_view> others{graph.layers().back().name};
    bool found = false;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Layer& layer = graph.layers()[i];
      if (!graph.has_parameters(layer)) continue;
      others.push_back(layer.name);
      if (layer.name == name || layer.name.starts_with(name + '.')) all[i] = found = true;
    }
    if (found) continue;
    refuse("--{}: no layer with weights is called '{}'{} They are {}", option, name,
           suggestion(name, others),
           some_of(std::vector<std::string>(others.begin(), others.end())));
  }
  return all;
}

}  // namespace

void freeze(Graph& graph, const std::vector<std::string>& frozen,
            const std::vector<std::string>& spared) {
  const std::vector<bool> is_frozen = covered(graph, frozen, "freeze");
  const std::vector<bool> is_spared = covered(graph, spared, "freeze-except");
  for (int i = 0; i < std::ssize(graph.layers()); ++i) {
    const bool stops = is_frozen[i] || (!spared.empty() && !is_spared[i]);
    if (stops && graph.has_parameters(graph.layers()[i])) graph.set_trainable(i, false);
  }
}

void train_only(Graph& graph, const std::vector<std::string>& names) {
  const std::vector<bool> chosen = covered(graph, names, "layers");
  for (int i = 0; i < std::ssize(chosen) && !names.empty(); ++i) graph.set_trainable(i, chosen[i]);
  const auto is_trained = [&](const Layer& layer) {
    return layer.trainable && graph.has_parameters(layer);
  };
  if (std::ranges::none_of(graph.layers(), is_trained)) {
    refuse("the model has no trainable layer; choose some with --layers");
  }
}

}  // namespace covey
