#include "formats/keras/inputs.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace covey::keras {
namespace {

using Way = std::vector<const SavedLayer*>;

/// A Sequential may have it from its first layer, or from the first data that it met.
Shape declared_shape(const SavedLayer& model, const End& end) {
  Config sides = model.config["build_input_shape"];
  const auto named = std::ranges::find(model.layers, end.layer, &SavedLayer::name);
  const SavedLayer* first = named != model.layers.end() ? &*named : &model;
  for (; sides.is_null(); first = &first->layers.front()) {
    sides = first->config["batch_shape"].otherwise(first->config["batch_input_shape"]);
    if (first->layers.empty()) break;
  }
  const std::vector<Config> items = sides.items();
  if (items.empty()) refuse("the model was never built; begin it with a keras.Input");
  if (items.size() > 5) refuse("the model's input has more than 4 axes after the batch");
  Shape shape;
  for (const Config& side : std::span(items).subspan(1))
    shape.append(std::max<Index>(side.integer(0), 0));
  return shape;
}

/// Two axes are a grey image, unless the model has layers for series.
Shape sample_for(const SavedLayer& model, Shape sides) {
  constexpr std::array<Index, 4> kOpenSide{0, 4096, 256, 64};
  if (sides.channels() == 0) refuse("its input has no fixed number of channels");
  for (int axis = 0; axis < sides.rank(); ++axis) {
    if (sides[axis] == 0) sides[axis] = kOpenSide.at(sides.rank() - 1);
  }
  bool takes_series = false;
  model.for_each([&](const SavedLayer& layer) { takes_series |= layer.spatial_axes() == 1; });
  if (sides.rank() == 2 && !takes_series) return sides.with(1);
  return sides.rank() <= 1 ? sides.widened(3) : sides;
}

/// The first layer that cares about the order of the axes says where the channels are.
bool has_channels_first(const Way& way, int rank) {
  const auto first = std::ranges::find_if(way, [](const SavedLayer* layer) {
    const Rule* rule = rule_for(*layer);
    return rule == nullptr || rule->takes != Rule::Takes::aligned;
  });
  return first != way.end() && (*first)->has_channels_first() &&
         (rank > 2 || (rank == 2 && (*first)->spatial_axes() == 1));
}

bool is_raw(const Way& way) {
  for (const SavedLayer* layer : way) {
    const std::string& type = layer->type;
    if (type == "Rescaling" || type == "Normalization" || type == "Embedding") return true;
    if (!layer->variables.empty()) break;
  }
  return false;
}

}  // namespace

std::vector<ModelInput> inputs_of(const SavedLayer& model) {
  constexpr std::size_t kMostInputs = 256;
  const std::vector<End> ends = ends_of(model, "input_layers");
  if (ends.empty() || ends.size() > kMostInputs) refuse("the model has {} inputs", ends.size());
  std::vector<ModelInput> inputs;
  for (const End& end : ends) {
    const Way way = way_of(model, inputs.size());
    const Shape declared = declared_shape(model, end);
    const bool is_turned = has_channels_first(way, declared.rank());
    Shape sides;
    for (int axis = 0; axis < declared.rank(); ++axis)
      sides.append(declared[(axis + (is_turned ? 1 : 0)) % declared.rank()]);
    inputs.push_back({end, declared, sample_for(model, sides), is_turned, is_raw(way)});
  }
  return inputs;
}

}  // namespace covey::keras
