#include "data/map_geometry.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/group.hpp"

namespace covey {
namespace {

bool is_whole(double number) { return std::abs(number - std::round(number)) < 1e-6; }

/// The lengths of the input that the map stands for.
std::vector<double> covered_by(const MapGeometry& map) {
  std::vector<double> lengths = map.steps;
  for (int side = 0; double& length : lengths) length *= static_cast<double>(map.output[side++]);
  return lengths;
}

[[noreturn]] void refuse_windows(const MapGeometry& map, const Shape& sides,
                                 const std::string& reason) {
  throw AgreedError(Status::usage,
                    fmt::format("samples of {} cannot be taken in patches: the model gives {}, {}",
                                shape_text(sides), map.text(), reason));
}

}  // namespace

bool MapGeometry::has_margins() const {
  for (int side = 0; const double covered : covered_by(*this)) {
    if (std::abs(covered - static_cast<double>(input[side++])) > 1e-6) return true;
  }
  return false;
}

PixelGrid MapGeometry::grid() const {
  PixelGrid grid;
  for (int side = 0; side < std::ssize(steps); ++side) {
    const int axis = Placement::kAxes - input.rank() + side;
    grid.step[axis] = steps[side];
    grid.first[axis] = (static_cast<double>(input[side] - 1) -
                        steps[side] * static_cast<double>(output[side] - 1)) /
                       2;
  }
  return grid;
}

Index MapGeometry::grain(int axis) const {
  const double step = grid().step[axis];
  Index move = 1;
  while (!is_whole(static_cast<double>(move) / step)) ++move;
  return move;
}

Shape MapGeometry::sides_for(const Shape& sample) const {
  Shape sides = sample.spatial();
  if (is_plain()) return sides;
  if (sides == input) return output;
  if (!is_tied() || sides.rank() != input.rank())
    refuse_windows(*this, sides, "so it needs whole samples");
  for (int side = 0; side < sides.rank(); ++side) {
    const double more = static_cast<double>(sides[side] - input[side]) / steps[side];
    if (!is_whole(more)) {
      refuse_windows(
          *this, sample.spatial(),
          fmt::format("so their side of {} must differ from {} by a multiple of {}", sides[side],
                      input[side], grain(Placement::kAxes - sides.rank() + side)));
    }
    sides[side] = output[side] + std::llround(more);
    if (sides[side] < 1) refuse_windows(*this, sample.spatial(), "which leaves nothing of them");
  }
  return sides;
}

Index MapGeometry::input_pixel(Index pixel, const Shape& sample) const {
  const Shape from = sides_for(sample).widened(Placement::kAxes), to = sample.widened(4);
  const auto [step, first] = grid();
  Index found = 0, stride = 1;
  for (int axis = Placement::kAxes - 1; axis >= 0; --axis) {
    const double place = first[axis] + step[axis] * static_cast<double>(pixel % from[axis]);
    found += stride * std::clamp<Index>(std::llround(place), 0, to[axis] - 1);
    stride *= to[axis];
    pixel /= from[axis];
  }
  return found;
}

std::string MapGeometry::text() const {
  const std::string maps = "maps of " + shape_text(output);
  if (!is_tied()) return maps + " whose pixels have no known place in the input";
  if (!has_margins()) return fmt::format("{} for {} pixels", maps, shape_text(input));
  return fmt::format("{} for the {:.6g} around the centre of {} pixels", maps,
                     fmt::join(covered_by(*this), "x"), shape_text(input));
}

Index common_grain(const MapGeometries& maps, int axis) {
  Index grain = 1;
  for (const auto& map : maps) grain = std::lcm(grain, map ? map->grain(axis) : 1);
  return grain;
}

}  // namespace covey
