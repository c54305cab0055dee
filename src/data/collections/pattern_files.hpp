#pragma once

#include <optional>

#include "data/collections/collection.hpp"
#include "data/read_options.hpp"

namespace covey {

/// The files that a pattern matches, with the masks that `options.masks` does. Either may be a
/// folder instead. A mask goes with the image that has the same values for the placeholders that
/// both have.
Collection collection_by_pattern(const std::string& images, const ReadOptions& options);

/// That of a data set in nnU-Net's layout, or of one of its folders of images. Nothing for any
/// other.
std::optional<Collection> collection_of_nnunet(const std::string& folder,
                                               const ReadOptions& options);

}  // namespace covey
