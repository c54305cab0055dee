#include "tracing/calls.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/declaration.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"

namespace covey::tracing {
namespace {

using Kind = Property::Kind;
using C = const TracedCall&;

std::vector<double> numbers_of(const Property& list) {
  std::vector<double> numbers;
  numbers.reserve(list.items.size());
  for (const Property& item : list.items)
    numbers.push_back(parse_number<double>(item.spelling).value_or(NAN));
  return numbers;
}

Margins margins_of(const Property& list) {
  Margins margins;
  for (const Property& item : list.items) {
    const Dims ends = integers_of(item);
    if (ends.size() != 2) item.reject("a margin needs two ends");
    margins.push_back({ends[0], ends[1]});
  }
  return margins;
}

ImportedLayer::Value attribute_of(const Property& item) {
  if (item.kind == Kind::boolean) return item.boolean();
  if (item.kind == Kind::integer) return item.integer(-kMaxValues, kMaxValues);
  if (item.kind == Kind::real) return item.real();
  if (item.kind != Kind::array) return item.text();
  if (!item.items.empty() && item.items.front().kind == Kind::array) return margins_of(item);
  return integers_of(item);
}

Values all_operands(C c) {
  Values all{c[0]};
  while (all.size() < c.operands.size()) all.push_back(c[all.size()]);
  return all;
}

Value constant_in(C c) {
  const std::vector<double> values = numbers_of(member(c.settings, "values"));
  if (std::ssize(values) != size_of(c.dims)) refuse("its values do not fill its shape");
  return constant_of(&c.tracer, c.dims, values);
}

Value whole_numbers(C c) {
  const int layer = c.tracer.holding(c[0], c.dims);
  return c.tracer.value_of(c.tracer.add("whole_numbers", {layer}, c.attributes()));
}

Value relied_on(C c) {
  const Value sides = shape_of(c[0]);
  for (const Index axis : axes_within(c.list("axes"), c[0].rank())) {
    if ((*sides.numbers)[axis].follows_size) c.tracer.build_size_in();
  }
  return c[0];
}

Value sliced(C c) {
  const Index axis = axis_within(c.integer("axis"), c.dims.size()), side = c[0].side(axis);
  const Index first = c.integer("first"), step = c.integer("step");
  const Index last = first + (c.dims[axis] - 1) * step;
  if (c.dims[axis] > 0 && (std::min(first, last) < 0 || std::max(first, last) >= side))
    refuse("it takes places that its axis lacks");
  return slice(c[0], axis, first, c.dims[axis], step);
}

Value resized(C c) {
  Attributes attributes = c.attributes();
  if (const Property* scales = c.settings.find("scales"))
    return resize(c[0], numbers_of(*scales), attributes);
  std::vector<Number> sides = *constant_of(&c.tracer, {std::ssize(c.dims)}, c.dims).numbers;
  if (const Optional like = c.optional(1); like && like->rank() == sides.size()) {
    const Value measured = shape_of(*like);
    for (std::size_t axis = 2; axis < sides.size(); ++axis) sides[axis] = (*measured.numbers)[axis];
  }
  return resize_to(c[0], constant(&c.tracer, {std::ssize(sides)}, sides), attributes);
}

Affine affine(C c) { return {c.optional(1), c.optional(2)}; }

template <Reduction kHow>
Value reduced(C c) {
  return reduce(kHow, c[0], c.list("axes"), true);
}

template <Value (*kFunction)(const Value&, const Value&)>
Value binary(C c) {
  return kFunction(c[0], c[1]);
}

// clang-format off
const std::map<std::string_view, Value (*)(C)> kRules{
    {"constant", constant_in},
    {"in_training", [](C c) { return c.tracer.value_of(c.tracer.add("in_training", {})); }},
    {"batch_size", [](C c) { return size_of_batch(c.tracer); }},
    {"batch_index", [](C c) { return places_in_batch(c.tracer); }},
    {"whole_numbers", whole_numbers},
    {"rely_on", relied_on},

    {"reshape", [](C c) { return reshape(c[0], c.dims); }},
    {"transpose", [](C c) { return transpose(c[0], c.list("order")); }},
    {"broadcast", [](C c) { return broadcast_with_batch(c[0], c.dims); }},

    {"activate", [](C c) { return activate(c.text("function"), c[0], c.real("slope")); }},
    {"guarded_root", [](C c) { return guarded_root(c[0]); }},
    {"stop_gradient", [](C c) { return stop_gradient(c[0]); }},
    {"add", binary<(operator+)>},
    {"subtract", binary<(operator-)>},
    {"multiply", binary<(operator*)>},
    {"divide", binary<(operator/)>},
    {"quotient", binary<quotient>},
    {"power", binary<power>},
    {"maximum", binary<maximum>},
    {"minimum", binary<minimum>},
    {"less", binary<less>},
    {"equal", binary<equal>},
    {"where", [](C c) { return where(c[0], c[1], c[2]); }},

    {"sum", reduced<Reduction::sum>},
    {"mean", reduced<Reduction::mean>},
    {"max", reduced<Reduction::max>},
    {"min", reduced<Reduction::min>},
    {"softmax", [](C c) { return softmax(c[0], c.integer("axis")); }},
    {"log_softmax", [](C c) { return log_softmax(c[0], c.integer("axis")); }},
    {"slice", sliced},
    {"concat", [](C c) { return concat(all_operands(c), c.integer("axis")); }},
    {"gather", [](C c) { return gather(c[0], c[1], c.integer("axis")); }},
    {"pad", [](C c) { return pad(c[0], margins_of(member(c.settings, "margins")), c.text("mode"), c[1]); }},

    {"matmul", binary<matmul>},
    {"linear", [](C c) { return linear(c[0], c[1], c.optional(2)); }},
    {"einsum", [](C c) { return einsum(c.text("equation"), all_operands(c)); }},
    {"conv", [](C c) { return convolution(c[0], c[1], c.optional(2), c.attributes()); }},
    {"conv_transpose", [](C c) { return transposed_convolution(c[0], c[1], c.optional(2), c.attributes()); }},
    {"max_pool", [](C c) { return pool("max_pool", c[0], c.attributes()); }},
    {"avg_pool", [](C c) { return pool("avg_pool", c[0], c.attributes()); }},
    {"resize", resized},
    {"warp", [](C c) { return warp(c[0], c[1], c.attributes()); }},

    {"batch_norm", [](C c) { return batch_norm(c[0], affine(c), c[3], c[4], c.attributes()); }},
    {"group_norm", [](C c) { return group_norm(c[0], c.integer("groups"), affine(c), c.real("epsilon")); }},
    {"layer_norm", [](C c) { return layer_norm(c[0], c.integer("first"), affine(c), c.real("epsilon")); }},

    {"dropout", [](C c) { return dropout(c[0], c.real("rate"), c.list("shared")); }},
    {"random", [](C c) { return random(c.tracer, c.text("distribution"), c.dims); }},
};
// clang-format on

}  // namespace

const Property& member(const Property& table, std::string_view key) {
  const Property* found = table.find(key);
  if (found == nullptr) table.reject(fmt::format("a part of the trace has no {}", key));
  return *found;
}

Dims integers_of(const Property& list) {
  Dims all;
  for (const Property& item : list.items) all.push_back(item.integer(-kMaxValues, kMaxValues));
  return all;
}

const Value& TracedCall::operator[](std::size_t operand) const {
  if (operand < operands.size()) {
    if (const Optional& given = operands[operand]) return *given;
  }
  refuse("it lacks its operand {}", operand + 1);
}

Optional TracedCall::optional(std::size_t operand) const {
  return operand < operands.size() ? operands[operand] : std::nullopt;
}

Index TracedCall::integer(std::string_view key) const {
  return member(settings, key).integer(-kMaxValues, kMaxValues);
}

Attributes TracedCall::attributes() const {
  Attributes all;
  for (const Property& item : settings.items) {
    if (item.key != "scales") all[item.key] = attribute_of(item);
  }
  return all;
}

Value result_of(std::string_view operation, const TracedCall& call) {
  const auto rule = kRules.find(operation);
  if (rule == kRules.end()) refuse("this release of Covey has no such operation");
  Value result = rule->second(call);
  result.tracer = &call.tracer;
  if (result.dims() != call.dims)
    refuse("it gives {} in Covey, but {} in the framework", result.dims(), call.dims);
  return with_samples(result);
}

}  // namespace covey::tracing
