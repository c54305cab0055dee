#include "formats/migration.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/input_description.hpp"
#include "graph/properties.hpp"
#include "model/model_file.hpp"

namespace covey {
namespace {

/// Format 1 had only classifiers of images, in whose loss each sample weighed the same.
void from_1_to_2(Attributes& attributes) {
  const auto number = [&](const std::string& name) { return attributes.numbers(name).front(); };
  attributes.lists.numbers["input_shape"] =
      Numbers::list({number("height"), number("width"), number("channels")});
  for (const std::string when : {"epoch_", "train_"}) {
    attributes.set(when + "loss_weight", number(when + "samples"));
    attributes.set(when + "judged", number(when + "samples"));
    attributes.set(when + "dice_sum", 0.0);
  }
  attributes.set("val_name", std::string());
  attributes.set("val_loss", number("val_loss_sum") / number("val_samples"));
  attributes.set("val_accuracy", number("val_correct") / number("val_samples"));
  attributes.set("best_score", number("best_val_loss"));
  attributes.set("plateau_least_badness", std::numeric_limits<double>::infinity());
  attributes.set("plateau_idle_epochs", Index{0});
  attributes.set("plateau_cuts", Index{0});
}

/// Format 2 had only the model's TOML, where sqrt and reciprocal gave 0 if they were undefined.
/// Nothing if that is no model, as in a file of which only the weights are used.
std::optional<Blueprint> blueprint_in(const Attributes& attributes) {
  std::string text;
  attributes.get("model", text);
  try {
    Blueprint blueprint = Blueprint::from_toml(text, attributes.file);
    for (Blueprint::Layer& layer : blueprint.layers) {
      const Property* function = layer.table.find("activation");
      const std::string name = function != nullptr ? lowercase(function->text()) : "";
      if (name == "sqrt" || name == "reciprocal") set_item(layer.table, property("guarded", true));
    }
    return blueprint;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Format 2 had one input, which attributes described, and one output.
void from_2_to_3(Attributes& attributes, Bundle& sets) {
  Bundle input;
  for (const auto& [was, is] : {std::pair("input_shape", "shape"), {"patch_shape", "patch"}}) {
    for (const double side : attributes.has(was) ? attributes.numbers(was) : std::vector<double>())
      input.integers[is].push_back(std::llround(side));
  }
  for (const auto& [was, is] : {std::pair("pixel_scale", "pixel_scale"),
                                {"input_range", "range"},
                                {"input_bulk", "bulk"}}) {
    if (attributes.has(was)) input.numbers[is] = Numbers::list(attributes.numbers(was));
  }
  for (const char* name : {"resize", "standardize"}) {
    if (attributes.has(name)) attributes.get(name, input.strings[name].emplace_back());
  }
  const Index channels = std::llround(attributes.numbers("input_shape").back());
  if (channels < 1 || channels > Layout::kMostValues)
    refuse("{} is damaged: input_shape is no shape", attributes.file);
  const std::optional<Blueprint> blueprint = blueprint_in(attributes);
  if (blueprint) attributes.set("graph", blueprint->json());
  const auto [mean, deviation] =
      blueprint ? read_normalization(blueprint->layers.front().table, channels) : Normalization{};
  input.numbers["mean"] = Numbers::list(mean);
  input.numbers["std"] = Numbers::list(deviation);

  sets.add("inputs/input/", input);
  sets.strings["input_names"] = {"input"};
  sets.strings["output_names"] = {"output"};
  if (!attributes.has("edition")) attributes.set("edition", Index{1});
}

}  // namespace

void migrate(Index version, Attributes& attributes, Bundle& sets) {
  if (version < 2) from_1_to_2(attributes);
  if (version < 3) from_2_to_3(attributes, sets);
}

}  // namespace covey
