#include "data/stream.hpp"

#include <algorithm>

#include "data/permutation.hpp"

namespace covey {

Index SampleStream::steps_per_epoch() const {
  return recipe_.steps_per_epoch.value_or(divide_up(data_->size(), recipe_.batch_size));
}

Range SampleStream::batch(Index step) const {
  const Index size = recipe_.batch_size;
  if (recipe_.steps_per_epoch) return {step * size, (step + 1) * size};
  const Index pass = step / steps_per_epoch() * data_->size();
  const Index begin = step % steps_per_epoch() * size;
  return {pass + begin, pass + std::min(begin + size, data_->size())};
}

std::vector<Index> SampleStream::batch_sizes() const {
  const Index first = batch(0).size();
  const Index last = batch(steps_per_epoch() - 1).size();
  return first == last ? std::vector{first} : std::vector{first, last};
}

Draw SampleStream::rows_of(Index position) const {
  const Index size = data_->size();
  const Permutation order(size, Random(recipe_.seed, Purpose::order).branch(position / size));
  Draw draw{data_->row(recipe_.shuffle ? order(position % size) : position % size), position};
  if (recipe_.augmentation.mixup) draw.partner = data_->row(random_at(position).below(14, size));
  return draw;
}

Draw SampleStream::draw(Index position) const {
  const Random random = random_at(position);
  Draw draw = rows_of(position);
  draw.distortion =
      random_distortion(recipe_.augmentation, recipe_.patch.value_or(data_->inputs.shape), random);
  if (recipe_.patch) place_patch(random.branch(13), draw);
  if (recipe_.augmentation.mixup) draw.partner_share = random_mixup_share(random.branch(15));
  return draw;
}

void SampleStream::place_patch(const Random& random, Draw& draw) const {
  const Shape whole = data_->inputs.shape.widened(4), patch = recipe_.patch->widened(4);
  std::optional<Index> centre;
  if (random.uniform(3) < recipe_.foreground_share) {
    centre = recipe_.foreground(draw.row, random.uniform(4));
  }
  for (int axis = Placement::kAxes - 1; axis >= 0; --axis) {
    const Index room = whole[axis] - patch[axis], grain = common_grain(recipe_.maps, axis);
    const Index grains =
        centre ? std::clamp<Index>(*centre % whole[axis] - patch[axis] / 2, 0, room) / grain
               : random.below(axis, room / grain + 1);
    draw.distortion.placement.shift[axis] += static_cast<double>(grains * grain);
    if (centre) *centre /= whole[axis];
  }
}

}  // namespace covey
