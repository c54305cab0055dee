#pragma once

#include <optional>
#include <span>

#include "base/draw.hpp"
#include "base/image_shape.hpp"
#include "base/random.hpp"
#include "data/dataset.hpp"

namespace covey {

struct Augmentation {
  bool flip = false;
  bool crop = false;
  bool erase = false;
};

Distortion random_distortion(const Augmentation& kinds, const ImageShape& shape,
                             const Random& random);

/// The endless sequence of training samples: pass after pass over the data, each in an order of
/// its own. Everything about a sample follows from the seed and its position.
class SampleStream {
 public:
  struct Recipe {
    Index batch_size = 1;
    std::optional<Index> steps_per_epoch;  ///< else an epoch is one pass, with a short last batch
    bool shuffle = true;
    Augmentation augmentation;
    std::uint64_t seed = 0;
  };

  /// The data must outlive the stream.
  SampleStream(const Dataset& data, const Recipe& recipe) : data_(&data), recipe_(recipe) {}

  const Dataset& data() const { return *data_; }
  Index steps_per_epoch() const;

  /// The positions that make up the global batch of a step, counted from 0.
  Range batch(Index step) const;
  /// The sizes that batches have, the largest first.
  std::vector<Index> batch_sizes() const;

  Draw draw(Index position) const;

 private:
  const Dataset* data_;
  Recipe recipe_;
};

}  // namespace covey
