#include "data/windows.hpp"

#include <algorithm>
#include <cmath>

namespace covey {

Windows::Windows(const Shape& sample, const Shape& window)
    : sample_(sample.widened(4)), window_(window.widened(4)) {
  for (int axis = 0; axis < Placement::kAxes; ++axis) {
    stops_[axis] = stops_along(sample_[axis], window_[axis]);
  }
}

// The weights are a bell whose deviation is an eighth of the window.
std::vector<Windows::Stop> Windows::stops_along(Index side, Index length) {
  const Index room = std::max<Index>(0, side - length);
  const Index gaps = divide_up(room, std::max<Index>(1, length / 2));
  std::vector<Stop> stops(gaps + 1);
  std::vector<double> totals(side);
  for (Index i = 0; Stop& stop : stops) {
    stop.start = i++ * room / std::max<Index>(1, gaps);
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
  return static_cast<Index>(stops_[0].size() * stops_[1].size() * stops_[2].size());
}

Windows::Stops Windows::stops_of(Index which) const {
  Stops chosen{};
  for (int axis = Placement::kAxes - 1; axis >= 0; --axis) {
    chosen[axis] = &stops_[axis][which % std::ssize(stops_[axis])];
    which /= std::ssize(stops_[axis]);
  }
  return chosen;
}

Draw Windows::draw(Index row, Index which) const {
  Draw draw{.row = row};
  for (int axis = 0; const Stop* stop : stops_of(which)) {
    draw.distortion.placement.shift[axis++] = static_cast<double>(stop->start);
  }
  return draw;
}

void Windows::blend(Index which, std::span<const double> outputs, bool are_maps,
                    std::span<double> whole) const {
  if (!are_maps) {
    const auto windows = static_cast<double>(count());
    for (std::size_t i = 0; i < whole.size(); ++i) whole[i] += outputs[i] / windows;
    return;
  }
  const Index channels = std::ssize(outputs) / window_.pixels();
  const auto [deep, down, across] = stops_of(which);
  for (Index z = 0; z < std::ssize(deep->shares); ++z) {
    for (Index y = 0; y < std::ssize(down->shares); ++y) {
      const Index line = (deep->start + z) * sample_[1] + down->start + y;
      const double* from = &outputs[(z * window_[1] + y) * window_[2] * channels];
      double* to = &whole[(line * sample_[2] + across->start) * channels];
      for (const double share : across->shares) {
        const double weight = deep->shares[z] * down->shares[y] * share;
        for (Index c = 0; c < channels; ++c) *to++ += weight * *from++;
      }
    }
  }
}

}  // namespace covey
