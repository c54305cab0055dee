#include "data/stream.hpp"

#include <algorithm>

#include "data/feeding/feed.hpp"
#include "data/permutation.hpp"

namespace covey {

SampleStream::SampleStream(SampleSet data, Recipe recipe)
    : data_(std::make_shared<SampleSet>(std::move(data))), recipe_(std::move(recipe)) {
  const Field& lead = data_->lead().inputs;
  const std::optional<Shape> taken = recipe_.patch ? recipe_.patch : recipe_.crop;
  if (!taken || (!lead.is_uneven() && lead.shape == *taken)) return;
  if (recipe_.crop) recipe_.augmentation.resized_crop = false;
  margins_ = reach_of(recipe_.patch ? recipe_.augmentation : Augmentation{}, taken->spatial());
  for (int side = 0; side < margins_.rank(); ++side)
    margins_[side] =
        round_up(margins_[side],
                 common_grain(recipe_.maps.geometries, Placement::kAxes - margins_.rank() + side));
  cuts_ = std::make_shared<SampleSet>(cut_from(*data_, cutting()));
}

Cutting SampleStream::cutting() const {
  const auto row_of = [stream = *this](Index cut) {
    const Draw draw = stream.whole_rows_of(cut / 2);
    return cut % 2 == 0 ? draw.row : draw.partner;
  };
  const Field& lead = data_->lead().inputs;
  Cutting cutting{.frame = (recipe_.patch ? recipe_.patch : recipe_.crop)->spatial(),
                  .maps = recipe_.maps,
                  .row_of = row_of};
  if (!recipe_.patch) {
    cutting.box_of = [=, stream = *this](Index cut) {
      return random_crop(lead.shape_of(row_of(cut)).spatial(), stream.random_at(cut / 2).branch(9));
    };
    return cutting;
  }
  // A partner of the same size is cut at the same place.
  cutting.box_of = [=, stream = *this](Index cut) {
    const Index row = row_of(cut), own = row_of(cut - cut % 2);
    return stream.patch_at(cut / 2, lead.shape_of(row) == lead.shape_of(own) ? own : row);
  };
  const Box patch = Box::all_of(cutting.frame);
  cutting.may_pad = recipe_.augmentation.uncovers() ||
                    (lead.sizes ? patch.within(lead.sizes->least()) != patch : lead.is_uneven());
  for (int side = 0; side < margins_.rank(); ++side) cutting.frame[side] += 2 * margins_[side];
  return cutting;
}

bool SampleStream::has_fed_order() const {
  return data_->feed && data_->feed->manifest().brings_order();
}

bool SampleStream::can_look_ahead() const {
  return !data_->feed || !data_->feed->manifest().brings_whole_batches();
}

Index SampleStream::steps_per_epoch() const {
  return recipe_.steps_per_epoch.value_or(has_fed_order()
                                              ? data_->feed->manifest().steps
                                              : divide_up(data_->size(), recipe_.batch_size));
}

Index SampleStream::epochs_after(Index steps) const {
  if (steps == 0) return 0;
  const auto told = has_fed_order() ? data_->feed->step(steps - 1).epochs_done : std::nullopt;
  return told ? *told : steps / steps_per_epoch();
}

Range SampleStream::batch(Index step) const {
  const Index size = recipe_.batch_size;
  if (has_fed_order()) return {step * size, step * size + data_->feed->step(step).size};
  if (recipe_.steps_per_epoch) return {step * size, (step + 1) * size};
  const Index pass = step / steps_per_epoch() * data_->size();
  const Index begin = step % steps_per_epoch() * size;
  return {pass + begin, pass + std::min(begin + size, data_->size())};
}

std::vector<Index> SampleStream::batch_sizes() const {
  if (!can_look_ahead()) return {recipe_.batch_size};
  const Index first = batch(0).size();
  const Index last =
      batch((has_fed_order() ? data_->feed->manifest().steps : steps_per_epoch()) - 1).size();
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
Draw SampleStream::whole_rows_of(Index position) const {
  const Feed* feed = data_->feed.get();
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

Draw SampleStream::rows_of(Index position) const {
  if (!cuts_) return whole_rows_of(position);
  return {.row = 2 * position,
          .position = position,
          .partner = 2 * position + (recipe_.augmentation.mixup ? 1 : 0)};
}

Draw SampleStream::draw(Index position) const {
  const Random random = random_at(position);
  Draw draw = rows_of(position);
  draw.distortion =
      random_distortion(recipe_.augmentation, recipe_.patch.value_or(samples().shape()), random);
  for (int side = 0; side < margins_.rank(); ++side)
    draw.distortion.placement.shift[Placement::kAxes - margins_.rank() + side] +=
        static_cast<double>(margins_[side]);
  if (recipe_.augmentation.mixup) draw.partner_share = random_mixup_share(random.branch(15));
  return draw;
}

// It juts out at the far end of a sample that is too small, as a window does.
Box SampleStream::patch_at(Index position, Index row) const {
  const Random random = random_at(position).branch(13);
  const Shape whole = data_->lead().inputs.shape_of(row).spatial();
  Box box = Box::all_of(recipe_.patch->spatial());
  std::optional<Index> centre;
  if (random.uniform(3) < recipe_.foreground_share)
    centre = recipe_.foreground(row, random.uniform(4));
  for (int side = whole.rank() - 1; side >= 0; --side) {
    const int axis = Placement::kAxes - whole.rank() + side;
    const Index room = std::max<Index>(0, whole[side] - box.sides[side]),
                grain = common_grain(recipe_.maps.geometries, axis);
    const Index grains =
        centre ? std::clamp<Index>(*centre % whole[side] - box.sides[side] / 2, 0, room) / grain
               : random.below(axis, room / grain + 1);
    box.start[side] = grains * grain - margins_[side];
    box.sides[side] += 2 * margins_[side];
    if (centre) *centre /= whole[side];
  }
  return box;
}

}  // namespace covey
