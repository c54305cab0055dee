#include "formats/onnx/site.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey::from_onnx {
namespace {

/// So that no sum of a few can overflow.
Index bounded(Index number) {
  constexpr Index kFar = Index{1} << 60;
  return std::clamp(number, -kFar, kFar);
}

}  // namespace

const Known& Site::known(std::size_t input) const {
  if (!has(input)) refuse("it lacks its input {}", input + 1);
  return *inputs_[input];
}

Value Site::value(std::size_t input, Slot slot) const {
  return whole.inventory.use(seen(input), slot);
}

Optional Site::optional(std::size_t input, Slot slot) const {
  return has(input) ? Optional(value(input, slot)) : std::nullopt;
}

Value Site::constant(std::size_t input) const {
  Value numbers = as_constant(seen(input));
  if (!numbers.is_constant()) refuse("it needs a constant as its input {}", input + 1);
  return numbers;
}

std::vector<double> Site::numbers(std::size_t input) const {
  const Value given = constant(input);
  const bool is_for_layers = !seen(0).is_constant();
  std::vector<double> all;
  all.reserve(given.numbers->size());
  for (const Number& each : *given.numbers)
    all.push_back(is_for_layers || each.follows_size ? whole.tracer.use(each) : each.value);
  return all;
}

double Site::number(std::size_t input) const {
  const std::vector<double> all = numbers(input);
  if (all.size() != 1) refuse("its input {} must be one number", input + 1);
  return all.front();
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
  if (!has(input)) return std::nullopt;
  Dims all;
  for (const double each : numbers(input)) all.push_back(whole_number(each));
  return all;
}

Dims Site::shape(std::size_t input) const {
  const Value given = constant(input);
  Dims dims;
  for (const Number& side : *given.numbers) dims.push_back(whole_number(side.value));
  return dims;
}

void Site::needs_unscaled(std::size_t input) const {
  if (known(input).raw_input >= 0) whole.unscaled_inputs.insert(known(input).raw_input);
}

}  // namespace covey::from_onnx
