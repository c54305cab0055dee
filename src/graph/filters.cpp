#include "graph/filters.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace covey {
namespace {

using Start = Parameter::Start;

Start weight_start(Initializer initializer, double fan_in, double fan_out) {
  switch (initializer) {
    case Initializer::he: return {Start::Kind::normal, std::sqrt(2 / fan_in)};
    case Initializer::glorot: return {Start::Kind::uniform, std::sqrt(6 / (fan_in + fan_out))};
    case Initializer::pytorch: break;
  }
  return {Start::Kind::uniform, 1 / std::sqrt(fan_in)};
}

}  // namespace

Initializer read_initializer(const Declaration& d) {
  constexpr std::array<std::string_view, 2> kNames{"he", "glorot"};
  const Property* name = d.find("init");
  return name != nullptr ? Initializer(name->choice(kNames)) : Initializer::pytorch;
}

std::vector<Parameter> read_filters(const Declaration& d, Index count, const Shape& filter) {
  const Initializer initializer = read_initializer(d);
  const Start start =
      weight_start(initializer, filter.size<double>(), filter.spatial().with(count).size<double>());
  Shape dims{count};
  for (const Index side : filter.channels_first()) dims.append(side);

  std::vector<Parameter> all{{"weight", dims, start, filter}};
  if (const Property* bias = d.find("bias"); bias == nullptr || bias->boolean()) {
    all.push_back({"bias", Shape{count}, initializer == Initializer::pytorch ? start : Start{}});
  }
  return all;
}

Index read_groups(const Declaration& d, Index filters) {
  const Property* given = d.find("groups");
  const Index groups = given != nullptr ? given->integer(1, kMaxLength) : 1;
  const Index channels = d.inputs.front().channels();
  if (channels % groups != 0 || filters % groups != 0) {
    d.reject(fmt::format(
        "has {} groups, which must divide both its {} input channels and its {} filters", groups,
        channels, filters));
  }
  return groups;
}

}  // namespace covey
