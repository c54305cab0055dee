#include "data/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "data/permutation.hpp"

namespace covey {

std::pair<Dataset, Dataset> hold_out(const Dataset& data, const std::function<bool(Index)>& held) {
  Dataset rest{data.name, data.images, data.labels, {}};
  Dataset apart{"held-out", data.images, data.labels, {}};
  for (Index sample = 0; sample < data.size(); ++sample) {
    (held(sample) ? apart : rest).subset.push_back(data.row(sample));
  }
  return {std::move(rest), std::move(apart)};
}

std::pair<Dataset, Dataset> hold_out(const Dataset& data, Index count, std::uint64_t seed) {
  const Permutation order(data.size(), Random(seed, Purpose::holdout));
  return hold_out(data, [&](Index sample) { return order(sample) < count; });
}

// The samples are shuffled, sorted by class, and dealt out like cards.
std::vector<Index> stratified_folds(const Dataset& data, Index folds, std::uint64_t seed) {
  const Permutation order(data.size(), Random(seed, Purpose::holdout));
  std::vector<Index> deck(data.size());
  for (Index i = 0; i < data.size(); ++i) deck[i] = order(i);
  std::ranges::stable_sort(deck, {}, [&](Index sample) { return data.labels[data.row(sample)]; });
  std::vector<Index> fold_of(deck.size());
  for (Index i = 0; i < data.size(); ++i) fold_of[deck[i]] = i % folds + 1;
  return fold_of;
}

std::string fingerprint(const Dataset& data) {
  constexpr Index kImages = 256;
  Checksum checksum;
  checksum.add(std::span(data.labels));
  checksum.add(std::span(data.subset));
  for (Index sample = 0; sample < data.size(); sample += divide_up(data.size(), kImages)) {
    checksum.add(data.images.image(data.row(sample)));
  }
  return fmt::format("{} of {}, checksum {:08x}", counted(data.size(), "image"),
                     shape_text(data.images.shape), checksum.value());
}

Dataset random_dataset(Index count, const ImageShape& shape, Index classes) {
  const Random random(0, Purpose::noise);
  Dataset data{"random", {count, shape, Type::u8, 255, Mapping::anonymous(count * shape.size())}};
  std::uint64_t counter = 0;
  for (std::byte& pixel : data.images.memory.bytes()) pixel = std::byte(random.bits(counter++));
  data.labels.resize(count);
  for (std::int32_t& label : data.labels) {
    label = static_cast<std::int32_t>(random.below(counter++, classes));
  }
  return data;
}

}  // namespace covey
