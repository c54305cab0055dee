#include "cli/summary/summary.hpp"

#include <fmt/format.h>

#include "base/table.hpp"
#include "base/text.hpp"
#include "compile/compile.hpp"
#include "exchange/updater.hpp"
#include "objective/joint_loss.hpp"
#include "objective/objective.hpp"
#include "run/optimizer_settings.hpp"

namespace covey {
namespace {

/// Of one sample, from the layers before it.
Index values_read_by(const Layer& layer, const Graph& graph) {
  Index count = 0;
  for (const int input : graph.main_node(layer).inputs) {
    const Node& node = graph.nodes()[input];
    if (!node.is_shared) count += node.shape.size();
  }
  return count;
}

}  // namespace

Summary summarize(const Graph& graph, const Outputs& outputs, const TrainSettings& settings) {
  const ParameterLayout layout(graph);
  std::vector<Row> rows{{"layer", "type", "output", "parameters", "multiply-adds"}};
  std::vector<Json> layers;
  Index operations = 0;
  const auto blank_if_zero = [](Index count) { return count == 0 ? "" : with_commas(count); };
  for (int i = 0; i < std::ssize(graph.layers()); ++i) {
    const Layer& layer = graph.layers()[i];
    const Shape& shape = graph.nodes()[layer.output()].shape;
    const Shape sides = shape.widened(leading_shape(graph).rank());
    const Index cost = graph.multiply_adds(layer);
    operations += cost;
    std::string type = layer.type;
    if (layer.activation != "none") type += ", " + layer.activation;
    if (!layer.trainable) type += ", frozen";
    rows.push_back(
        {layer.name, type, shape_text(shape), blank_if_zero(layout.count(i)), blank_if_zero(cost)});
    if (layer.type == "input") continue;
    layers.push_back(Json::object({{"name", layer.name},
                                   {"type", layer.type},
                                   {"shape", Json::array({sides.begin(), sides.end()})},
                                   {"input_values", values_read_by(layer, graph)},
                                   {"parameters", layout.count(i)},
                                   {"multiply_adds", cost}}));
  }
  rows.push_back({"total", "", "", with_commas(layout.count()), with_commas(operations)});

  const Index samples = divide_up(settings.batch_size, settings.accumulate);
  const JointLoss loss(outputs, graph);
  const std::size_t activations = compile_gradient(Network::unallocated(graph, layout),
                                                   {.samples = samples, .training = true}, loss, {})
                                      .arena_bytes;
  const std::size_t state =
      Updater::numbers_kept(layout, std::ssize(optimization_of(settings).slots()),
                            settings.accumulate > 1) *
      sizeof(float);
  return {
      fmt::format("{}\n\nTraining takes {} for weights, gradients and the optimiser on each rank,\n"
                  "and {} for the activations of {}, divided among the ranks.",
                  table_text(rows, 3), bytes_text(static_cast<double>(state)),
                  bytes_text(static_cast<double>(activations)), counted(samples, "sample")),
      Json::object({{"model", graph.name()},
                    {"parameters", layout.count()},
                    {"trainable_parameters", layout.trained_count()},
                    {"multiply_adds", operations},
                    {"parameter_bytes", state},
                    {"activation_bytes", activations},
                    {"layers", Json::array(layers)}})};
}

}  // namespace covey
