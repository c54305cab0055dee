#include "cli/summary/summary.hpp"

#include <fmt/format.h>

#include "base/table.hpp"
#include "base/text.hpp"
#include "train/plan.hpp"
#include "train/schedule.hpp"

namespace covey {

Summary summarize(const Model& model, const TrainSettings& settings) {
  const ParameterLayout layout(model);
  std::vector<Row> rows{{"layer", "type", "output", "parameters", "multiply-adds"}};
  std::vector<Json> layers;
  Index operations = 0;
  const auto blank_if_zero = [](Index count) { return count == 0 ? "" : with_commas(count); };
  for (int i = 0; i < std::ssize(model.layers); ++i) {
    const Layer& layer = model.layers[i];
    const Index cost = multiply_adds(model, layer);
    operations += cost;
    std::string type = layer.type;
    if (layer.activation != Activation::none)
      type += fmt::format(", {}", kActivationNames[static_cast<int>(layer.activation)]);
    if (!layer.trainable) type += ", frozen";
    rows.push_back({layer.name, type, shape_text(layer.shape), blank_if_zero(layout.count(i)),
                    blank_if_zero(cost)});
    if (i == 0) continue;
    layers.push_back(Json::object(
        {{"name", layer.name},
         {"type", layer.type},
         {"shape", Json::array({layer.shape.height, layer.shape.width, layer.shape.channels})},
         {"parameters", layout.count(i)},
         {"multiply_adds", cost}}));
  }
  rows.push_back({"total", "", "", with_commas(layout.count()), with_commas(operations)});

  const Index samples = divide_up(settings.batch_size, settings.accumulate);
  const std::size_t activations =
      scratch_bytes(model, layout, {.samples = samples, .training = true, .backward = true});
  const Index copies = 1 + update_rule(settings).slots() + (settings.accumulate > 1 ? 1 : 0);
  const std::size_t state = (layout.size() + copies * layout.trained().size()) * sizeof(float);
  return {
      fmt::format("{}\n\nTraining takes {} for weights, gradients and the optimiser on each rank,\n"
                  "and {} for the activations of {}, divided among the ranks.",
                  table_text(rows, 3), bytes_text(static_cast<double>(state)),
                  bytes_text(static_cast<double>(activations)), counted(samples, "sample")),
      Json::object({{"model", model.file.name},
                    {"parameters", layout.count()},
                    {"trainable_parameters", layout.trained_count()},
                    {"multiply_adds", operations},
                    {"parameter_bytes", state},
                    {"activation_bytes", activations},
                    {"layers", Json::array(layers)}})};
}

}  // namespace covey
