#pragma once

#include "data/collections/inspection.hpp"
#include "data/layout.hpp"

namespace covey {

/// What the files of a collection are made into.
struct Preparation {
  ImageForm form;
  int spatial_axes = 2;
  std::optional<Resize> resize;  ///< nothing if they all keep their size
  ImageForm mask;                ///< if they have masks
  std::optional<Index> padding;  ///< of those, if any is padded: a value that none of them has
  bool drops_alpha = false;

  /// From the options, or else as a trained model's data was, or else as the files are. Files of
  /// several sizes get that of the model. Adds warnings to the collection.
  static Preparation of(Collection& collection, std::span<const Finding> findings,
                        const ReadOptions& options, const ModelClues& model);

  void read_image(const std::string& path, std::span<std::byte> result) const;
  void read_mask(const std::string& path, std::span<std::byte> result) const;
};

}  // namespace covey
