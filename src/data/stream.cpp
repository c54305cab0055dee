#include "data/stream.hpp"

#include <algorithm>
#include <cmath>

#include "data/permutation.hpp"

namespace covey {
namespace {

std::int32_t random_shift(Index side, const Random& random, std::uint64_t counter) {
  const Index most = side / 8;
  return static_cast<std::int32_t>(random.below(counter, 2 * most + 1) - most);
}

/// torchvision's RandomErasing with its defaults: half of the images lose a box of 2% to 33% of
/// their area, with sides in a ratio from 0.3 to 3.3, if one of ten tries fits.
void choose_erased_box(const ImageShape& shape, const Random& random, Distortion& distortion) {
  if (random.uniform(0) >= 0.5) return;
  for (int attempt = 1; attempt <= 10; ++attempt) {
    const Random box = random.branch(attempt);
    const double area = static_cast<double>(shape.pixels()) * std::lerp(0.02, 0.33, box.uniform(0));
    const double ratio = std::exp(std::lerp(std::log(0.3), std::log(3.3), box.uniform(1)));
    const Index height = std::lround(std::sqrt(area * ratio));
    const Index width = std::lround(std::sqrt(area / ratio));
    if (height >= shape.height || width >= shape.width) continue;
    distortion.erase_top = static_cast<std::int32_t>(box.below(2, shape.height - height + 1));
    distortion.erase_left = static_cast<std::int32_t>(box.below(3, shape.width - width + 1));
    distortion.erase_height = static_cast<std::int32_t>(height);
    distortion.erase_width = static_cast<std::int32_t>(width);
    return;
  }
}

}  // namespace

Distortion random_distortion(const Augmentation& kinds, const ImageShape& shape,
                             const Random& random) {
  Distortion distortion;
  if (kinds.flip) distortion.flip = static_cast<std::int32_t>(random.below(0, 2));
  if (kinds.crop) {
    distortion.down = random_shift(shape.height, random, 1);
    distortion.right = random_shift(shape.width, random, 2);
  }
  if (kinds.erase) choose_erased_box(shape, random.branch(3), distortion);
  return distortion;
}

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

Draw SampleStream::draw(Index position) const {
  const Index size = data_->size();
  const Permutation order(size, Random(recipe_.seed, Purpose::order).branch(position / size));
  const Index row = data_->row(recipe_.shuffle ? order(position % size) : position % size);
  const Random random = Random(recipe_.seed, Purpose::augmentation).branch(position);
  return {row, position,
          random_distortion(recipe_.augmentation, as_image(data_->inputs.shape), random)};
}

}  // namespace covey
