#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/collections/collection.hpp"

namespace covey {

/// Finding the patterns for a refusal to show. Nothing is ever read by them unasked.

struct Patterns {
  std::string images, masks;

  static Patterns example() { return {"images/{id}.png", "masks/{id}_mask.png"}; }
  /// A sentence, and then a line with the options.
  std::string advice() const;
};

/// Those of the first mask that has the name of an image, but for a word before or after it.
std::optional<Patterns> patterns_for(const std::vector<std::string>& images,
                                     const std::vector<std::string>& masks);

/// Refuses samples without masks if many of them are called as the masks of others.
void refuse_masks_among(const Collection& samples);

}  // namespace covey
