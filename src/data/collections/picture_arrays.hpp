#pragma once

#include <memory>

#include "data/collections/preparation.hpp"
#include "data/opening.hpp"

namespace covey {

/// A collection that is inspected, with what is to become of it.
struct PreparedPictures {
  std::shared_ptr<const Collection> all;
  Preparation plan;
  std::vector<Extent> frames;  ///< of each sample
  Index changed_scans = 0;     ///< that are turned or resampled

  /// Of the chief's collection. Collective.
  static PreparedPictures of(const Group& group, Collection collection, const ReadOptions& options,
                             const ModelClues& model);

  /// The arrays that a packed file of it has.
  OpenData arrays(const ReadOptions& options, const ModelClues& model) const;
};

inline OpenData open_pictures(const Group& group, Collection collection, const ReadOptions& options,
                              const ModelClues& model) {
  return PreparedPictures::of(group, std::move(collection), options, model).arrays(options, model);
}

}  // namespace covey
