#include "graph/parameter_layout.hpp"
#include "model/model_file.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const ModelFile file = ModelFile::of_toml("model.toml", {input.begin(), input.end()});
  const Graph graph =
      read_graph(file, input.size() % 2 == 0 ? ModelEnds{} : ModelEnds::of(Shape{32, 32, 3}, 10));
  require(same_definition(file, file));
  require(ParameterLayout(graph).size() >= 0);
  for (const Node& node : graph.nodes()) require(node.shape.size() > 0);
  for (const Layer& layer : graph.layers()) require(graph.multiply_adds(layer) >= 0);
}
