#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/image_shape.hpp"
#include "base/mapping.hpp"
#include "base/type.hpp"
#include "data/classes.hpp"

namespace covey {

/// NHWC pixels in their stored type, held once per node. Copies share them.
struct Images {
  Index count = 0;
  ImageShape shape;
  Type type = Type::u8;
  double divisor = 255;  ///< turns a pixel into the network's input
  Mapping memory;
  std::vector<std::string> doubts;  ///< warnings that they may not have been read as was meant

  std::size_t image_bytes() const { return static_cast<std::size_t>(shape.size()) * size_of(type); }
  std::span<const std::byte> image(Index row) const {
    return memory.bytes().subspan(static_cast<std::size_t>(row) * image_bytes(), image_bytes());
  }
};

/// Samples to train or score on: some or all of a set of images.
struct Dataset {
  std::string name;  ///< for the log: "train", "test", ...
  Images images;
  std::vector<std::int32_t> labels;  ///< each image's class; empty if they are unknown
  std::vector<Index> subset;         ///< the images that belong to it; empty if all do
  std::vector<std::string> files;    ///< each image's, on the chief, where they are of use

  Index size() const { return subset.empty() ? images.count : std::ssize(subset); }
  Index row(Index sample) const { return subset.empty() ? sample : subset[sample]; }
};

/// Parts the samples that are `held` from the rest. Returns the rest first.
std::pair<Dataset, Dataset> hold_out(const Dataset& data, const std::function<bool(Index)>& held);
/// The same for `count` samples, chosen by the seed.
std::pair<Dataset, Dataset> hold_out(const Dataset& data, Index count, std::uint64_t seed);

/// Each sample's fold, from 1 to `folds`. The folds' sizes differ by at most one, and so do their
/// shares of each class.
std::vector<Index> stratified_folds(const Dataset& data, Index folds, std::uint64_t seed);

/// Recognises the same samples wherever their file has moved, from all labels and some images.
std::string fingerprint(const Dataset& data);

/// Seeded noise, for benchmarks.
Dataset random_dataset(Index count, const ImageShape& shape, Index classes);

}  // namespace covey
