#pragma once

#include "graph/graph.hpp"

/// Choosing the layers to train. A name also covers those that go on from it with a dot, and one
/// that covers no layer with parameters is refused.
namespace covey {

/// Stops training the layers of --freeze, and all but those of --freeze-except if it names any.
void freeze(Graph& graph, const std::vector<std::string>& frozen,
            const std::vector<std::string>& spared);

/// Makes just the layers of --layers trainable, if it names any, even if they were frozen. Refuses
/// a graph that then has nothing to train.
void train_only(Graph& graph, const std::vector<std::string>& names);

}  // namespace covey
