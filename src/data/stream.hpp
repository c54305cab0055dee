#pragma once

#include <functional>
#include <optional>

#include "data/augmentation.hpp"
#include "data/cutting.hpp"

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
    TargetMaps maps;  ///< patches begin where a pixel of each does
    /// The shape that crops are resized to, if resized-crop is to cut them from the samples as they
    /// are.
    std::optional<Shape> crop;
  };

  SampleStream(SampleSet data, Recipe recipe);

  /// Those that the draws refer to. They are the patches or crops, if there are such.
  const SampleSet& samples() const { return cuts_ ? *cuts_ : *data_; }

  /// Zero if it is unknown. For a feed of whole batches it may be only an estimate.
  Index steps_per_epoch() const;
  /// How many epochs are over once so many steps are taken.
  Index epochs_after(Index steps) const;
  /// Whether a batch may be asked for before its turn.
  bool can_look_ahead() const;

  /// The positions that make up the global batch of a step, counted from 0.
  Range batch(Index step) const;
  /// The sizes that batches have, the largest first. A feed of whole batches may bring smaller
  /// ones.
  std::vector<Index> batch_sizes() const;

  Draw draw(Index position) const;
  /// Only its row and its partner, for which no data is read.
  Draw rows_of(Index position) const;

 private:
  bool has_fed_order() const;
  /// The rows of the data, before a feed makes them a new sample.
  Draw stored_rows(Index position) const;
  Random random_at(Index position) const {
    return Random(recipe_.seed, Purpose::augmentation).branch(position);
  }
  /// Its row and its partner among the whole samples.
  Draw whole_rows_of(Index position) const;
  Cutting cutting() const;
  Box patch_at(Index position, Index row) const;

  std::shared_ptr<const SampleSet> data_;
  /// Has two rows for each position: that of its own sample, and that of its partner.
  std::shared_ptr<const SampleSet> cuts_;
  Recipe recipe_;
  Shape margins_;  ///< around a patch, for its distortion to draw on
};

}  // namespace covey
