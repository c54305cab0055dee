// The input is JSON: a model's configuration, and the shapes of its variables by their paths.
#include <algorithm>

#include "formats/keras/keras.hpp"
#include "formats/keras/saved_model.hpp"
#include "tests/fuzz/harness.hpp"

namespace covey::keras {
namespace {

NamedArrays ones_in(const Config& shapes, const SavedLayer& model) {
  constexpr Index kLongestSide = 1000, kMostValues = 1 << 14;
  NamedArrays weights;
  model.for_each([&](const SavedLayer& layer) {
    for (const Variable& variable : layer.variables) {
      Array& array = weights[variable.name] = {{}, {1}};
      for (const Config& given : shapes[variable.path].items()) {
        const Index side = std::clamp<Index>(given.integer(), 1, kLongestSide);
        if (std::ssize(array.values) * side > kMostValues) break;
        array.dims.push_back(side);
        array.values.resize(array.values.size() * side, 1);
      }
    }
  });
  return weights;
}

}  // namespace
}  // namespace covey::keras

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const auto config = keras::Config::parse(std::string(input.begin(), input.end()));
  const ImportedModel model = keras::import_saved(
      {config["version"].text(), config["model"], config["model"]["compile_config"],
       std::bind_front(keras::ones_in, config["shapes"])},
      "model.keras");
  const Graph graph = read_graph(model.file, {});
  require(conventions_of(model.file).has_value());
  require(
      !keras::encode(model.file, {Shape::filled(graph.input().rank(), 9)}, model.weights).empty());
}
