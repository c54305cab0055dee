#include "data/windows.hpp"

#include <algorithm>
#include <cmath>

namespace covey {
namespace {

std::vector<Index> starts_along(int axis, Index side, Index length, const MapGeometries& maps) {
  Index covered = length;
  for (const auto& map : maps) {
    if (!map || map->is_plain()) continue;
    const auto pixels = static_cast<double>(map->output.widened(Placement::kAxes)[axis]);
    covered = std::min<Index>(covered, std::llround(pixels * map->grid().step[axis]));
  }
  const Index grain = common_grain(maps, axis), room = std::max<Index>(0, side - length) / grain;
  const Index gaps = divide_up(room, std::max<Index>(1, covered / 2 / grain));
  std::vector<Index> starts(gaps + 1);
  for (Index i = 1; i <= gaps; ++i) starts[i] = i * room / gaps * grain;
  return starts;
}

}  // namespace

Windows::Windows(const Shape& sample, const Shape& window, const MapGeometries& maps)
    : sides_(window.spatial()) {
  for (int axis = 0; axis < Placement::kAxes; ++axis)
    starts_[axis] = starts_along(axis, sample.widened(4)[axis], window.widened(4)[axis], maps);
  for (const auto& geometry : maps) {
    std::optional<Map>& map = maps_.emplace_back();
    if (!geometry) continue;
    map = Map{geometry->sides_for(sample).widened(Placement::kAxes),
              geometry->sides_for(window).widened(Placement::kAxes)};
    for (int axis = 0; axis < Placement::kAxes; ++axis) {
      map->stops[axis] = stops_along(starts_[axis], geometry->grid().step[axis], map->sample[axis],
                                     map->window[axis]);
    }
  }
}

// The weights are a bell whose deviation is an eighth of the window.
std::vector<Windows::Stop> Windows::stops_along(std::span<const Index> starts, double step,
                                                Index side, Index length) {
  std::vector<Stop> stops;
  std::vector<double> totals(side);
  for (const Index start : starts) {
    Stop& stop = stops.emplace_back(Stop{std::llround(static_cast<double>(start) / step)});
    for (Index at = 0; at < std::min(length, side); ++at) {
      const double z = 4 * static_cast<double>(2 * at + 1 - length) / static_cast<double>(length);
      totals[stop.start + at] += stop.shares.emplace_back(std::exp(-z * z / 2));
    }
  }
  for (Stop& stop : stops) {
    for (Index at = stop.start; double& share : stop.shares) share /= totals[at++];
  }
  return stops;
}

Index Windows::count() const {
  return static_cast<Index>(starts_[0].size() * starts_[1].size() * starts_[2].size());
}

std::array<Index, Placement::kAxes> Windows::place_of(Index which) const {
  std::array<Index, Placement::kAxes> place{};
  for (int axis = Placement::kAxes - 1; axis >= 0; --axis) {
    place[axis] = which % std::ssize(starts_[axis]);
    which /= std::ssize(starts_[axis]);
  }
  return place;
}

Box Windows::box(Index which) const {
  Box box = Box::all_of(sides_);
  const auto place = place_of(which);
  for (int side = 0; side < sides_.rank(); ++side) {
    const int axis = Placement::kAxes - sides_.rank() + side;
    box.start[side] = starts_[axis][place[axis]];
  }
  return box;
}

void Windows::blend(Index which, std::size_t output, std::span<const double> values,
                    std::span<double> whole) const {
  if (!maps_[output]) {
    const auto windows = static_cast<double>(count());
    for (std::size_t i = 0; i < whole.size(); ++i) whole[i] += values[i] / windows;
    return;
  }
  const auto& [sample, window, stops] = *maps_[output];
  const Index channels = std::ssize(values) / window.size();
  const auto place = place_of(which);
  const Stop &deep = stops[0][place[0]], &down = stops[1][place[1]], &across = stops[2][place[2]];
  for (Index z = 0; z < std::ssize(deep.shares); ++z) {
    for (Index y = 0; y < std::ssize(down.shares); ++y) {
      const Index line = (deep.start + z) * sample[1] + down.start + y;
      const double* from = &values[(z * window[1] + y) * window[2] * channels];
      double* to = &whole[(line * sample[2] + across.start) * channels];
      for (const double share : across.shares) {
        const double weight = deep.shares[z] * down.shares[y] * share;
        for (Index c = 0; c < channels; ++c) *to++ += weight * *from++;
      }
    }
  }
}

}  // namespace covey
