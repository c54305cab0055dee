#pragma once

#include <functional>
#include <optional>

#include "data/augmentation.hpp"
#include "data/dataset.hpp"
#include "data/map_geometry.hpp"

namespace covey {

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
    std::optional<Shape> patch;   ///< with its channels; else samples are taken whole
    double foreground_share = 0;  ///< of the patches, which are centred on such a pixel
    /// The pixel of a row's input that lies this far, from 0 to 1, through its foreground, if it
    /// has any.
    std::function<std::optional<Index>(Index row, double)> foreground;
    MapGeometries maps;  ///< patches begin where a pixel of each does
  };

  SampleStream(Dataset data, const Recipe& recipe)
      : data_(std::make_shared<Dataset>(std::move(data))), recipe_(recipe) {}

  Index steps_per_epoch() const;

  /// The positions that make up the global batch of a step, counted from 0.
  Range batch(Index step) const;
  /// The sizes that batches have, the largest first.
  std::vector<Index> batch_sizes() const;

  Draw draw(Index position) const;
  /// Only its row and its partner, for which no data is read.
  Draw rows_of(Index position) const;

 private:
  Random random_at(Index position) const {
    return Random(recipe_.seed, Purpose::augmentation).branch(position);
  }
  void place_patch(const Random& random, Draw& draw) const;

  std::shared_ptr<const Dataset> data_;
  Recipe recipe_;
};

}  // namespace covey
