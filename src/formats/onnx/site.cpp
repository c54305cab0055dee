#include "formats/onnx/site.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx/constant.hpp"

namespace covey::from_onnx {
namespace {

/// So that no sum of a few can overflow.
Index bounded(Index number) {
  constexpr Index kFar = Index{1} << 60;
  return std::clamp(number, -kFar, kFar);
}

}  // namespace

const Value& Site::value(std::size_t input) const {
  if (!has(input)) refuse("it lacks its input {}", input + 1);
  return *inputs_[input];
}

const Activation& Site::activation(std::size_t input) const {
  const auto* x = std::get_if<Activation>(&value(input));
  if (x == nullptr) refuse("it works on weights or constants, where Covey takes only the samples");
  return *x;
}

double Site::number(std::size_t input) const {
  const Constant numbers = constant(input);
  if (numbers.values.size() != 1) refuse("its input {} must be one number", input + 1);
  return numbers.values.front();
}

Dims Site::dims(const Value& value) const {
  if (const auto* constant = std::get_if<Constant>(&value)) return constant->dims;
  if (const auto* weight = std::get_if<Weight>(&value)) return weight->view.dims();
  if (const auto* noise = std::get_if<Noise>(&value)) return noise->dims;
  if (!std::holds_alternative<Activation>(value)) refuse("it gets a sequence, not an array");
  Dims all = std::get<Activation>(value).dims();
  all.insert(all.begin(), whole.batch);
  return all;
}

const Attribute* Site::attribute(const std::string& name) const {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : &found->second;
}

Index Site::integer(const std::string& name, Index fallback) const {
  const Dims numbers = integers(name, {fallback});
  if (numbers.size() != 1) refuse("its {} must be one whole number", name);
  return numbers.front();
}

double Site::real(const std::string& name, double fallback) const {
  const Attribute* given = attribute(name);
  if (given == nullptr) return fallback;
  if (given->reals.size() != 1) refuse("its {} must be one number", name);
  return parse_number<double>(fmt::format("{}", given->reals.front())).value_or(NAN);
}

std::string Site::text(const std::string& name, const std::string& fallback) const {
  return attribute(name) != nullptr ? attribute(name)->text : fallback;
}

Dims Site::integers(const std::string& name, const Dims& fallback) const {
  Dims numbers = attribute(name) != nullptr ? attribute(name)->integers : fallback;
  std::ranges::transform(numbers, numbers.begin(), bounded);
  return numbers;
}

std::optional<Dims> Site::list(const std::string& name, std::size_t input) const {
  if (attribute(name) != nullptr) return integers(name, {});
  return has(input) ? std::optional(whole_numbers(constant(input))) : std::nullopt;
}

Index axis_within(Index axis, std::size_t rank) {
  const auto count = static_cast<Index>(rank);
  if (axis < -count || axis >= count) refuse("it names the axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Index sample_axis(Index axis, const Activation& x) {
  const Index within = axis_within(axis, x.rank() + 1);
  if (within == 0) refuse("it works across the samples of a batch");
  return within - 1;
}

Dims sample_axes(const Dims& axes, const Activation& x) {
  std::set<Index> all;
  for (const Index axis : axes) all.insert(sample_axis(axis, x));
  return {all.begin(), all.end()};
}

}  // namespace covey::from_onnx
