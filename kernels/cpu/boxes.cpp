#include "kernels/cpu/boxes.hpp"

#include <algorithm>

namespace covey::cpu {
namespace {

/// The least side below `side` at which boxes reach little beyond an axis, or else just the next.
Index next_side(Index length, Index unit, Index side) {
  const Index units = divide_up(length, unit), before = divide_up(length, side);
  const auto side_for = [&](Index count) { return divide_up(units, count); };
  const Index next = std::min(side / unit - 1, side_for(before + 1 + before / 8));
  for (Index tried = next; 3 * tried > 2 * next; --tried) {
    if (16 * round_up(units, tried) <= 17 * units) return tried * unit;
  }
  return side_for(divide_up(units, next)) * unit;
}

}  // namespace

Boxes::Boxes(Index batch, const ImageShape& image, const Triple& unit, Index most, int threads,
             Form form)
    : batch_(batch) {
  const Triple lengths = triple_of(image);
  for (int axis = 0; axis < 3; ++axis) sides_[axis] = round_up(lengths[axis], unit[axis]);
  const Index all = batch * volume_of(sides_);
  most = divide_up(all, round_up(divide_up(all, most), threads));

  const Triple weights = form == Form::rows ? Triple{64, 32, 1} : Triple{4, 4, 1};
  while (volume_of(sides_) > most && sides_ != unit) {
    Triple urges{};
    for (int axis = 0; axis < 3; ++axis)
      urges[axis] = sides_[axis] > unit[axis] ? sides_[axis] * weights[axis] : 0;
    const auto axis = std::ranges::max_element(urges) - urges.begin();
    sides_[axis] = next_side(lengths[axis], unit[axis], sides_[axis]);
    counts_[axis] = divide_up(lengths[axis], sides_[axis]);
  }
  if (volume_of(counts_) > 1 || form == Form::compact_in_one_sample) return;
  samples_ = std::clamp<Index>(most / volume_of(sides_), 1, batch);
  samples_ = divide_up(batch, divide_up(batch, samples_));
}

Box Boxes::operator[](Index i) const {
  const Index sample = i / volume_of(counts_) * samples_;
  Triple corner = place_within(counts_, i % volume_of(counts_));
  for (int axis = 0; axis < 3; ++axis) corner[axis] *= sides_[axis];
  return {{sample, std::min(batch_, sample + samples_)}, corner};
}

}  // namespace covey::cpu
