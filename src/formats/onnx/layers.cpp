#include "formats/onnx/layers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/sides.hpp"

namespace covey::from_onnx {
namespace {

constexpr std::size_t kMostUnstored = 1 << 27;

/// "layer1.0.conv1" of "layer1.0.conv1.weight". Empty if it has no named weights.
std::string name_from_weights(const ImportedLayer& layer) {
  for (const char* role : {"weight", "bias", "running_mean"}) {
    const auto found = layer.parameters.find(role);
    if (found == layer.parameters.end() || found->second.name.empty()) continue;
    std::string name = found->second.name;
    const bool is_role = name.ends_with(role) || name.ends_with("/kernel");
    if (is_role) name = name.substr(0, name.find_last_of("./"));
    std::ranges::replace(name, '/', '.');
    return name;
  }
  return "";
}

/// With its outer sides joined, until a sample can have it.
Dims at_most_a_volume(Dims shape) {
  while (std::ssize(shape) > kMostSampleAxes) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  return shape;
}

}  // namespace

Activation Placed::result(int next, Index axis, Index side) const {
  Dims changed = dims;
  changed[axis] = side;
  return {next, View(changed, order)};
}

void Layers::require_readable(int layer) const {
  if (is_forbidden(layer)) refuse("{}", forbidden_.at(layer));
}

int Layers::add(ImportedLayer layer) {
  for (const int input : layer.inputs) require_readable(input);
  for (const auto& [role, parameter] : layer.parameters) {
    if (parameter.use != ImportedParameter::Use::trained)
      unstored_values_ += parameter.array.values.size();
  }
  if (unstored_values_ > kMostUnstored) refuse("the model has too many constant or shared weights");
  if (layer.name.empty()) layer.name = name_from_weights(layer);
  if (layer.name.empty()) layer.name = fmt::format("{}{}", layer.type, ++counts_[layer.type]);
  return last_ = builder_.add(std::move(layer));
}

// Sides of 1 leave the order open, so the two usual ones are tried first.
Dims Layers::order_of(const Activation& x) const {
  const Shape held = shape(x.layer);
  for (const bool is_exact : {true, false}) {
    for (const Dims& order : {channels_last(x.rank()), all_axes(x.rank())}) {
      const std::optional<View> view = x.view.transposed(order);
      if (order.empty() || !view || !view->is_in_order()) continue;
      if (is_exact ? view->dims() == dims_of(held) : view->dims().back() == held.channels())
        return order;
    }
  }
  Dims order = all_axes(x.rank());
  if (const std::optional<Dims> strides = x.view.strides()) {
    const auto outwardness = [&](Index axis) {
      return (*strides)[axis] > 0 ? (*strides)[axis] : kMaxValues;
    };
    std::ranges::stable_sort(order, std::greater(), outwardness);
  }
  return order;
}

Activation Layers::transposed(const Activation& x, const Dims& order) {
  if (const std::optional<View> view = x.view.transposed(order))
    return {x.layer, *view, x.is_shared};
  return {rearranged(x, {size_of(x.dims())}), View(x.dims()).transposed(order).value()};
}

Placed Layers::as_rows(const Activation& x, const Dims& channels) {
  Dims order = order_of(x);
  std::erase_if(order, [&](Index axis) { return std::ranges::count(channels, axis) > 0; });
  Dims wanted = permuted(x.dims(), order);
  if (size_of(wanted) == 1) wanted.clear();
  wanted.push_back(size_of(permuted(x.dims(), channels)));
  order.insert(order.end(), channels.begin(), channels.end());

  const Activation turned = transposed(x, order);
  const Shape held = shape(turned.layer);
  return {rearranged(turned,
                     held.channels() == wanted.back() ? dims_of(held) : at_most_a_volume(wanted)),
          x.dims(), order};
}

Placed Layers::as_image(const Activation& x, const Dims& order) {
  if (x.rank() <= 1) return as_rows(x, order);
  if (std::ssize(order) > kMostSampleAxes) refuse("it works on more than three spatial axes");
  const Activation turned = transposed(x, order);
  const Shape held = shape(turned.layer);
  const bool is_pixel =
      held.rank() == 1 && dims_of(held.widened(shape(kInputLayer).rank())) == turned.dims();
  return {is_pixel ? turned.layer : rearranged(turned, turned.dims()), x.dims(), order};
}

Activation Layers::image_result(const Placed& image, int next) const {
  const Dims sides = dims_of(shape(next).widened(static_cast<int>(image.order.size())));
  return {next, View(permuted(sides, inverse_of(image.order)), image.order)};
}

int Layers::resized(int layer, const Dims& sides, Attributes attributes) {
  ImportedLayer resize{.type = "resize", .inputs = {layer}, .attributes = std::move(attributes)};
  for (int other = kInputLayer; other <= last_ && !resize.like; ++other) {
    // A later layer may absorb a padding.
    const bool stays =
        other == kInputLayer || (find(other) != nullptr && find(other)->type != "pad");
    if (stays && dims_of(shape(other).spatial()) == sides) resize.like = other;
  }
  if (!resize.like) resize.attributes["size"] = sides;
  measured_.insert(resize.like.value_or(kInputLayer));
  return add(resize);
}

int Layers::rearranged(const Activation& x, const Dims& wanted) {
  if (x.view.is_in_order() && dims_of(shape(x.layer)) == wanted) return x.layer;
  const std::tuple key(x.layer, x.view.move(), wanted);
  if (!rearranged_.contains(key)) rearranged_.emplace(key, add(rearranging(x, wanted)));
  return rearranged_.at(key);
}

/// It names no more sides than it must, so that it may suit inputs of other sizes.
ImportedLayer Layers::rearranging(const Activation& x, const Dims& wanted) const {
  const Shape held = shape(x.layer);
  auto [split, axes] = x.view.move();
  ImportedLayer layer{.type = "rearrange", .inputs = {x.layer}};
  const bool is_flat = wanted.size() == 1, keeps_shape = wanted == dims_of(held);
  const View pytorchs = View(dims_of(held.channels_first()), channels_last(held.rank()));
  if (is_flat && held.rank() > 1 && x.view.runs() == pytorchs.runs() && !x.view.is_in_order()) {
    layer.type = "flatten";
    return layer;
  }
  if (!keeps_shape) layer.attributes["shape"] = is_flat ? Dims{-1} : wanted;
  if (x.view.is_in_order()) return layer;
  if (keeps_shape && axes.front() == 0 && split.front() % held.pixels() == 0) split.front() = -1;
  layer.attributes["split"] = split;
  layer.attributes["axes"] = axes;
  return layer;
}

}  // namespace covey::from_onnx
