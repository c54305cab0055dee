#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "graph/parameter_layout.hpp"

namespace covey {
namespace {

/// Element `i` of the array that files hold, so that the order in memory does not matter.
double drawn(const Parameter::Start& start, const Random& random, Index i) {
  using Kind = Parameter::Start::Kind;
  switch (start.kind) {
    case Kind::constant: return start.scale;
    case Kind::uniform: return start.scale * (2 * random.uniform(i) - 1);
    case Kind::normal: break;
  }
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform(2 * i)));
  return radius * std::cos(2 * std::numbers::pi * random.uniform(2 * i + 1)) * start.scale;
}

}  // namespace

std::vector<float> initial_parameters(const ParameterLayout& layout, std::uint64_t seed) {
  std::vector<float> flat(layout.size());
  int layer = -1;
  std::uint64_t in_layer = 0;
  for (const PlacedParameter& parameter : layout.stored()) {
    if (std::exchange(layer, parameter.layer) != parameter.layer) in_layer = 0;
    const Random random = Random(seed, Purpose::weights).branch(layer).branch(in_layer++);
    for_each_element(parameter, [&](Index at, Index i) {
      flat[at] = static_cast<float>(drawn(parameter.start, random, i));
    });
  }
  layout.fill_constants(flat);
  return flat;
}

}  // namespace covey
