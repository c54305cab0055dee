// Operators that make values: constants, with which exporters work out shapes, and random ones.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"
#include "tracing/batch.hpp"

namespace covey::from_onnx {
namespace {

/// The attribute `value`, and the plainer ones that may stand for it.
Value written_value(Site& site) {
  site.gives_whole = false;
  if (site.node.attributes.empty()) return 0;
  const auto& [name, given] = *site.node.attributes.begin();
  site.gives_whole = given.tensor ? !is_real(given.tensor->element) : name.starts_with("value_int");
  if (given.tensor) return site.whole.tensors.read(*given.tensor, site.node.outputs.front());
  const Value list = site.gives_whole
                         ? constant_of(nullptr, {std::ssize(given.integers)}, given.integers)
                         : constant_of(nullptr, {std::ssize(given.reals)}, given.reals);
  return name.ends_with('s') ? list : reshape(list, {});
}

// Some converters write all weights as such nodes.
Value written_constant(Site& site) {
  const Value value = written_value(site);
  return site.whole.inventory.has_initializers() ? as_constant(value) : value;
}

Value constant_of_shape(Site& site) {
  const Value one = reshape(as_constant(written_value(site)), {});
  return filling(expanded(one, site.shape(0)), site.constant(0));
}

Value range(Site& site) {
  const Value start = site.constant(0), step = site.constant(2);
  if (is_batch_size(site.constant(1)) && is_all(start, 0) && is_all(step, 1))
    return places_in_batch(site.whole.tracer);
  const Value count = reshape(quotient(site.constant(1) - start, step), {});
  if (count.numbers->front().follows_size) site.whole.tracer.build_size_in();
  const Dims dims{whole_number(std::max(0.0, std::ceil(count.numbers->front().value)))};
  const Dims places = all_axes(blank_numbers(dims).size());
  return filling(start + step * constant_of(nullptr, dims, places), count);
}

Value product(Site& site) {
  const Value x = site.constant(0);
  if (x.rank() != 1 || x.side(0) > 64) refuse("it multiplies more than the sides of a shape");
  Value all = expanded(1, {1});
  for (Index i = 0; i < x.side(0); ++i) all = all * slice(x, 0, i, 1);
  return site.integer("keepdims", 1) != 0 ? all : reshape(all, {});
}

Value sides(Site& site) {
  site.gives_whole = true;
  const Value all = shape_of(site.seen(0));
  const Index rank = all.side(0);
  const auto place = [&](Index given) {
    return std::clamp<Index>(given < 0 ? given + rank : given, 0, rank);
  };
  const Index first = place(site.integer("start", 0));
  return slice(all, 0, first, std::max<Index>(place(site.integer("end", rank)) - first, 0));
}

Value size(Site& site) {
  const Value all = sides(site);
  Value count = 1;
  for (Index i = 0; i < all.side(0); ++i) count = count * slice(all, 0, i, 1);
  return reshape(count, {});
}

Value drawn(Site& site, const std::string& distribution) {
  site.gives_whole = false;
  return random(site.whole.tracer, distribution,
                site.has(0) ? site.seen(0).dims() : site.integers("shape", {}));
}

Value uniform(Site& site) {
  const double low = site.real("low", 0);
  return drawn(site, "uniform") * (site.real("high", 1) - low) + low;
}

Value normal(Site& site) {
  return drawn(site, "normal") * site.real("scale", 1) + site.real("mean", 0);
}

// Like a batch norm, it is active in training whichever mode it was exported in.
Value drop(Site& site) {
  return dropout(site.value(0), site.has(1) ? site.number(1) : site.real("ratio", 0.5));
}

}  // namespace

Value filling(const Value& x, const Value& shape) {
  const auto follows = [](const Number& side) { return side.follows_size || side.follows_batch; };
  if (!x.is_constant() || std::ranges::none_of(*shape.numbers, follows)) return x;
  std::vector<Number> numbers = *x.numbers;
  for (Number& number : numbers) number.fills_shape = true;
  return constant(x.tracer, x.dims(), std::move(numbers));
}

Rules constant_rules() {
  return {{"Constant", written_constant},
          {"ConstantOfShape", constant_of_shape},
          {"Range", range},
          {"ReduceProd", product},
          {"Shape", sides},
          {"Size", size},
          {"RandomUniform", uniform},
          {"RandomUniformLike", uniform},
          {"RandomNormal", normal},
          {"RandomNormalLike", normal},
          {"Bernoulli", [](Site& site) { return less(drawn(site, "uniform"), site.value(0)); }},
          {"Dropout", drop}};
}

}  // namespace covey::from_onnx
