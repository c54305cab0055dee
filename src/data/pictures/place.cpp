#include "data/pictures/place.hpp"

#include <algorithm>
#include <cmath>

namespace covey {
namespace {

std::array<Index, 3> sides_of(const Extent& extent) {
  return {extent.depth, extent.height, extent.width};
}

double length_of(const Place::Point& step) { return std::hypot(step[0], step[1], step[2]); }

}  // namespace

Turn Place::upright(const Extent& extent) const {
  const auto fit_of = [&](const std::array<int, 3>& from) {
    double sum = 0;
    for (int axis = 0; axis < 3; ++axis)
      sum += std::abs(steps[from[axis]][axis]) / length_of(steps[from[axis]]);
    return sum;
  };
  Turn turn;
  for (std::array from = turn.from; std::ranges::next_permutation(from).found;) {
    if (fit_of(from) > fit_of(turn.from)) turn.from = from;
  }
  for (int axis = 0; axis < 3; ++axis) turn.is_mirrored[axis] = steps[turn.from[axis]][axis] < 0;

  const auto flat =
      std::ranges::find(turn.from, 1, [&](int axis) { return sides_of(extent)[axis]; }) -
      turn.from.begin();
  if (flat == 3) return turn;
  std::rotate(turn.from.begin(), turn.from.begin() + flat, turn.from.begin() + flat + 1);
  std::rotate(turn.is_mirrored.begin(), turn.is_mirrored.begin() + flat,
              turn.is_mirrored.begin() + flat + 1);
  turn.is_mirrored[0] = false;
  return turn;
}

Place Place::turned(const Turn& turn, const Extent& extent) const {
  Place place = *this;
  for (int axis = 0; axis < 3; ++axis) {
    Point& step = place.steps[axis] = steps[turn.from[axis]];
    for (int i = 0; turn.is_mirrored[axis] && i < 3; ++i) {
      place.origin[i] += step[i] * static_cast<double>(sides_of(extent)[turn.from[axis]] - 1);
      step[i] = -step[i];
    }
  }
  return place;
}

Spacing Place::spacing(const Extent& extent) const {
  return {extent.depth > 1 ? length_of(steps[0]) : 0, length_of(steps[1]), length_of(steps[2])};
}

// The most is at a corner.
double Place::distance_to(const Place& other, const Extent& extent) const {
  double most = 0;
  for (int corner = 0; corner < 8; ++corner) {
    Point gap;
    for (int i = 0; i < 3; ++i) {
      gap[i] = origin[i] - other.origin[i];
      for (int axis = 0; axis < 3; ++axis)
        gap[i] += (steps[axis][i] - other.steps[axis][i]) *
                  static_cast<double>((corner >> axis & 1) * (sides_of(extent)[axis] - 1));
    }
    most = std::max(most, length_of(gap));
  }
  return most / std::min({length_of(steps[extent.depth > 1 ? 0 : 1]), length_of(steps[1]),
                          length_of(steps[2])});
}

}  // namespace covey
