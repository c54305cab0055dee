#include "tracing/tracer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"
#include "tracing/operations.hpp"

namespace covey::tracing {
namespace {

using Use = ImportedParameter::Use;

/// "layer1.0.conv1" of "layer1.0.conv1.weight". Empty if it has no named weights.
std::string name_from_weights(const ImportedLayer& layer) {
  for (const char* role : {"weight", "bias", "running_mean"}) {
    const auto found = layer.parameters.find(role);
    if (found == layer.parameters.end() || found->second.name.empty()) continue;
    std::string name = found->second.name;
    const bool is_role = name.ends_with(role) || name.ends_with("/kernel");
    if (is_role && layer.type != "parameter") name = name.substr(0, name.find_last_of("./"));
    std::ranges::replace(name, '/', '.');
    return name;
  }
  return "";
}

Dims stored_dims(const Value& weight) {
  return {weight.weight->array.dims.begin(), weight.weight->array.dims.end()};
}

/// The transpose of an array that a view of it amounts to, if it is one.
std::optional<Dims> axes_for(const View& view, const Dims& dims) {
  if (view.is_in_order()) return all_axes(dims.size());
  const Dims strides = View(dims).strides().value();
  Dims axes;
  for (const auto [size, stride] : view.runs()) {
    for (Index axis = 0; axis < std::ssize(dims); ++axis) {
      if (strides[axis] >= stride && strides[axis] < size * stride) axes.push_back(axis);
    }
  }
  for (Index axis = 0; axis < std::ssize(dims); ++axis) {
    if (strides[axis] == 0) axes.push_back(axis);
  }
  const bool is_same = View(dims).transposed(axes).value().runs() == view.runs();
  return is_same ? std::optional(axes) : std::nullopt;
}

/// Weight decay spares vectors, so a parameter has no more axes than it needs.
Dims squeezed(Dims dims) {
  std::erase(dims, 1);
  return dims.empty() ? Dims{1} : dims;
}

/// Takes the batch out of the sides under `key`, and lists the axes that had it.
void leave_batch_open(Attributes& attributes, const std::string& key, Index batch) {
  const auto found = attributes.find(key);
  if (found == attributes.end()) return;
  Dims axes;
  for (Index axis = 0; Index& side : std::get<Dims>(found->second)) {
    for (; side > 0 && side % batch == 0; side /= batch) axes.push_back(axis);
    ++axis;
  }
  if (!axes.empty()) attributes[key + "_by_batch"] = axes;
}

}  // namespace

Dims Value::dims() const {
  Dims all = view.dims();
  if (batch) all[batch->axis] *= tracer->batch();
  return all;
}

Value Tracer::value_of(int layer) {
  Dims dims = sides(layer);
  const bool has_samples = !builder_.is_shared(layer);
  if (has_samples) dims.insert(dims.begin(), 1);
  Value x(this, View(dims));
  x.layer = layer;
  x.has_samples = has_samples;
  if (has_samples) x.batch = BatchPlace{};
  if (has_samples && any_samples_ < 0) any_samples_ = layer;
  return x;
}

int Tracer::layer_of(const Value& x) {
  const Dims& dims = x.view.dims();
  if (!x.has_samples) return holding(x, dims);
  if (!x.is_batch(0) || dims.front() != 1) refuse("its first axis is not that of the batch");
  return holding(x, {dims.begin() + 1, dims.end()});
}

Value Tracer::weight(ImportedParameter stored) {
  Value x(this, View(Dims(stored.array.dims.begin(), stored.array.dims.end())));
  x.weight = std::make_shared<ImportedParameter>(std::move(stored));
  return x;
}

int Tracer::add(ImportedLayer layer) {
  bool follows = false, pairs = layer.type == "batch_gather";
  for (const int input : layer.inputs) {
    if (closed_.contains(input)) refuse("{}", closed_.at(input));
    follows = follows || follows_size(input);
    pairs = pairs || pairing_.contains(input);
    ++readers_[input];
  }
  if (layer.type == "dense" || layer.type == "random" || layer.type.starts_with("global_"))
    follows = false;
  if (layer.like) follows = true;
  if (is_literal_ && (layer.type == "rearrange" || layer.type == "broadcast")) {
    for (const char* key : {"split", "shape"}) leave_batch_open(layer.attributes, key, batch_);
  }
  if (layer.name.empty()) layer.name = name_from_weights(layer);
  if (layer.name.empty() && !prefix_.empty()) layer.name = prefix_ + layer.type;
  if (layer.name.empty()) layer.name = fmt::format("{}{}", layer.type, ++counts_[layer.type]);
  const int index = builder_.add(std::move(layer));
  follows_size_[index] = follows;
  if (pairs) pairing_.insert(index);
  return index;
}

int Tracer::add(const std::string& type, const std::vector<int>& inputs, Attributes attributes) {
  return add({.type = type, .inputs = inputs, .attributes = std::move(attributes)});
}

int Tracer::readers(int layer) const { return readers_.contains(layer) ? readers_.at(layer) : 0; }

bool Tracer::follows_size(int layer) const {
  const auto found = follows_size_.find(layer);
  if (found != follows_size_.end()) return found->second;
  return !builder_.is_shared(layer) && builder_.shape(layer).rank() > 1;
}

bool Tracer::is_free(int layer, Index axis) const {
  const int rank = builder_.shape(layer).rank();
  return follows_size(layer) && (rank == 1 || axis < rank - 1);
}

int Tracer::build_size_in(int layer) {
  if (layer >= 0) builder_.build_size_in(layer);
  return layer;
}

double Tracer::use(const Number& number) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (number.follows_batch) refuse("it computes with the size of the batch");
  if (number.follows_size) build_size_in();
  return std::clamp(number.value, -kLargest, kLargest);
}

int Tracer::holding(const Value& x, const Dims& wanted) {
  if (size_of(wanted) == 0) refuse("it computes with an empty array");
  if (x.is_constant()) return constant_layer(x, wanted);
  if (x.is_weight()) return holding(from_parameter(x, wanted), wanted);
  if (x.view.is_in_order() && sides(x.layer) == wanted) return x.layer;
  const std::tuple key(x.layer, x.view.move(), wanted);
  if (!rearranged_.contains(key)) rearranged_.emplace(key, rearrange(x, wanted));
  return rearranged_.at(key);
}

// It names no more sides than it must, so that it may suit inputs of other sizes.
int Tracer::rearrange(const Value& x, const Dims& wanted) {
  const Shape held = builder_.shape(x.layer);
  const Dims channels_first{held.channels(), held.pixels()};
  if (wanted.size() == 1 && x.has_samples && !x.view.is_in_order() &&
      x.view.runs() == View(channels_first, {1, 0}).runs())
    return add("flatten", {x.layer});

  const bool has_ones = std::ranges::count(held, 1) > 0;
  if (const auto axes = axes_for(x.view, dims_of(held));
      axes && !has_ones && permuted(dims_of(held), *axes) == wanted) {
    const int layer = add("transpose", {x.layer}, {{"axes", *axes}});
    return axes->back() == held.rank() - 1 || !follows_size(x.layer) ? layer : build_size_in(layer);
  }
  return regroup(x, wanted);
}

int Tracer::regroup(const Value& x, const Dims& wanted) {
  const Shape held = builder_.shape(x.layer);
  const bool is_flat = wanted.size() == 1, keeps_shape = wanted == dims_of(held);
  Attributes attributes;
  if (!keeps_shape) attributes["shape"] = is_flat ? Dims{-1} : wanted;
  // Where only sides of 1 come or go, that of a whole batch can be left open.
  if (!is_literal_ && may_be_batch(x.layer, batch_) && !keeps_shape && x.view.is_in_order() &&
      squeezed(wanted) == squeezed(dims_of(held)) && std::ranges::count(wanted, batch_) == 1) {
    Dims sides = wanted;
    std::ranges::replace(sides, batch_, -1);
    attributes["shape"] = sides;
  }
  bool suits_any_size = is_flat;
  if (!x.view.is_in_order()) {
    auto [split, axes] = x.view.move();
    suits_any_size =
        keeps_shape && held.rank() > 1 && axes.front() == 0 && split.front() % held.pixels() == 0;
    if (suits_any_size) split.front() = -1;
    attributes["split"] = split;
    attributes["axes"] = axes;
  }
  const int layer = add("rearrange", {x.layer}, attributes);
  return suits_any_size || !follows_size(x.layer) ? layer : build_size_in(layer);
}

int Tracer::constant_layer(const Value& x, const Dims& wanted) {
  if (const std::optional<Number> number = uniform_number(x)) {
    const double value = is_batch_size(x) ? 1 : use(*number);
    const Dims ones(wanted.size(), 1);
    int one = add("constant", {}, {{"values", std::isnan(value) ? 0 : value}, {"shape", ones}});
    if (std::isnan(value)) one = add("divide", {one, one});
    if (is_batch_size(x)) one = add("batch_sum", {one});
    return size_of(wanted) == 1 ? one : add("broadcast", {one}, {{"shape", wanted}});
  }
  const std::vector<float> values = take(x).array.values;
  return add("constant", {},
             {{"values", std::vector<double>(values.begin(), values.end())}, {"shape", wanted}});
}

/// The same view of a `parameter` layer, which lies as its first reader wants it.
Value Tracer::from_parameter(const Value& x, const Dims& wanted) {
  const Dims dims = stored_dims(x);
  const auto found = taken_.find(x.weight->name);
  if (found == taken_.end() || found->second.layer < 0) {
    Value seen = x;
    seen.view = axes_for(x.view, dims) ? x.view.reshaped(wanted) : View(dims);
    const Dims shape = squeezed(seen.view.dims());
    Attributes attributes{{"shape", shape}};
    if (shape.size() == 1 && factors_.contains(x.weight->name)) attributes["fill"] = 1.0;
    const int layer = add({.type = "parameter",
                           .attributes = attributes,
                           .parameters = {{"weight", take(seen, "parameter")}}});
    taken_.insert_or_assign(x.weight->name, Taken{"parameter", seen.view, layer});
  }
  const Taken& taken = taken_.at(x.weight->name);
  Value stored = value_of(taken.layer);
  stored.view = View(dims, axes_for(taken.view, dims).value());
  if (x.view.is_in_order()) return reshape(stored, x.view.dims());
  const auto [split, axes] = x.view.move();
  return reshape(transpose(reshape(stored, split), axes), x.view.dims());
}

bool Tracer::can_take(const Value& x, const std::string& form) const {
  if (!x.is_weight()) return x.is_constant();
  if (apart_.contains(x.weight->name)) return false;
  const auto found = taken_.find(x.weight->name);
  if (found == taken_.end()) return axes_for(x.view, stored_dims(x)).has_value();
  const Taken& first = found->second;
  return first.form == form && first.view.runs() == x.view.runs() &&
         (form.empty() || first.view.dims() == x.view.dims());
}

ImportedParameter Tracer::take(const Value& x, const std::string& form) {
  constexpr Index kMostConstants = Index{1} << 22, kMostTied = Index{1} << 28;
  if (x.is_constant()) {
    constant_values_ += std::ssize(*x.numbers);
    if (constant_values_ > kMostConstants)
      refuse("the model's constants have more than {} values", with_commas(kMostConstants));
    ImportedParameter fixed{.array = {{x.numbers->size()}, {}}, .use = Use::constant};
    for (const Number& number : *x.numbers)
      fixed.array.values.push_back(static_cast<float>(use(number)));
    return fixed;
  }
  ImportedParameter parameter = *x.weight;
  parameter.axes = x.view.is_in_order() ? Dims{} : axes_for(x.view, stored_dims(x)).value();
  if (taken_.emplace(parameter.name, Taken{form, x.view}).second) return parameter;
  tied_values_ += std::ssize(parameter.array.values);
  if (tied_values_ > kMostTied) refuse("the model uses its weights too often");
  parameter.use = Use::tied;
  return parameter;
}

}  // namespace covey::tracing
