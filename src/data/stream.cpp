#include "data/stream.hpp"

#include <algorithm>

#include "data/feeding/feed.hpp"
#include "data/permutation.hpp"

namespace covey {

bool SampleStream::has_fed_order() const {
  return recipe_.feed && recipe_.feed->manifest().brings_order();
}

bool SampleStream::can_look_ahead() const {
  return !recipe_.feed || !recipe_.feed->manifest().brings_whole_batches();
}

Index SampleStream::steps_per_epoch() const {
  return recipe_.steps_per_epoch.value_or(has_fed_order()
                                              ? recipe_.feed->manifest().steps
                                              : divide_up(data_->size(), recipe_.batch_size));
}

Index SampleStream::epochs_after(Index steps) const {
  if (steps == 0) return 0;
  const auto told = has_fed_order() ? recipe_.feed->step(steps - 1).epochs_done : std::nullopt;
  return told ? *told : steps / steps_per_epoch();
}

Range SampleStream::batch(Index step) const {
  const Index size = recipe_.batch_size;
  if (has_fed_order()) return {step * size, step * size + recipe_.feed->step(step).size};
  if (recipe_.steps_per_epoch) return {step * size, (step + 1) * size};
  const Index pass = step / steps_per_epoch() * data_->size();
  const Index begin = step % steps_per_epoch() * size;
  return {pass + begin, pass + std::min(begin + size, data_->size())};
}

std::vector<Index> SampleStream::batch_sizes() const {
  if (!can_look_ahead()) return {recipe_.batch_size};
  const Index first = batch(0).size();
  const Index last =
      batch((has_fed_order() ? recipe_.feed->manifest().steps : steps_per_epoch()) - 1).size();
  return first == last ? std::vector{first} : std::vector{first, last};
}

Draw SampleStream::stored_rows(Index position) const {
  const Index size = data_->size();
  const Permutation order(size, Random(recipe_.seed, Purpose::order).branch(position / size));
  Draw draw{data_->row(recipe_.shuffle ? order(position % size) : position % size), position};
  if (recipe_.augmentation.mixup) draw.partner = data_->row(random_at(position).below(14, size));
  return draw;
}

// A feed that brings its order has only the batch at hand, so that is where partners come from.
Draw SampleStream::rows_of(Index position) const {
  const Feed* feed = recipe_.feed.get();
  if (feed == nullptr) return stored_rows(position);
  Draw draw = has_fed_order() ? Draw{0, position} : stored_rows(position);
  draw.row = feed->ticket(draw.row, position);
  if (!recipe_.augmentation.mixup) return draw;
  const Range others =
      has_fed_order() ? batch(position / recipe_.batch_size) : Range{position, position + 1};
  draw.partner =
      feed->ticket(draw.partner, others.begin + random_at(position).below(14, others.size()));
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
