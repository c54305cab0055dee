#include "model/parameters.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const ModelFile file{"model.toml", {input.begin(), input.end()}};
  const Model model =
      build_model(file, input.size() % 2 == 0 ? Task{} : Task{ImageShape{32, 32, 3}, 10});
  require(same_definition(file, file));
  require(ParameterLayout(model).size() >= 0);
  for (const Layer& layer : model.layers)
    require(layer.shape.size() > 0 && multiply_adds(model, layer) >= 0);
}
