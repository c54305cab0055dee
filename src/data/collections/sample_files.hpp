#pragma once

#include "data/collections/collection.hpp"
#include "data/model_clues.hpp"
#include "data/pictures/picture.hpp"
#include "data/read_options.hpp"

namespace covey {

/// Reading the files of one sample.
struct SampleFiles {
  /// All of these come from the options and the model.
  bool turns_scans = true;
  std::optional<MaskGrid> masks_on;
  std::optional<double> fill;

  static SampleFiles of(const ReadOptions& options, const ModelClues& model);

  /// With the channels of all its files, and with its gaps filled. Refuses gaps that have no
  /// filling.
  Picture image(const Collection& all, Index sample, Reading reading) const;
  /// That sets it upright.
  Turn turn_of(const Picture& image) const;

  /// Its mask, and the turn that lays that on the upright image. Refuses one that lies elsewhere.
  std::pair<Picture, Turn> mask(const Collection& all, Index sample, const Picture& image) const;
};

}  // namespace covey
