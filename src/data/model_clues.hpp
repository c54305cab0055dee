#pragma once

#include <optional>
#include <string>

#include "base/shape.hpp"
#include "data/framing.hpp"
#include "data/space.hpp"

namespace covey {

/// What a model says about the data. Of arrays of one size, it only settles layouts that are
/// ambiguous.
struct ModelClues {
  std::optional<Shape> input;
  bool gives_maps = false;  ///< an output for each pixel
  /// If it is trained, image files are prepared for it as its own data was.
  bool is_trained = false;
  bool takes_any_size = false;  ///< by patches and windows, or since the data is only packed
  std::optional<Resize> resize;
  bool has_more_inputs = false;
  /// Whether samples keep their own size until they are used, for resized-crop to cut from.
  bool takes_crops = false;
  /// Whether a sample must be kept whole, where its training would have cropped or shrunk it.
  bool loses_nothing = false;
  std::optional<Space> space;  ///< unless the data is to decide that

  /// Refuses samples of several sizes, with the choices. `examples` names two.
  [[noreturn]] void refuse_sizes(const std::string& examples) const;
};

}  // namespace covey
