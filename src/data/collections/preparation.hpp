#pragma once

#include <optional>
#include <span>

#include "data/collections/inspection.hpp"
#include "data/conversion.hpp"

namespace covey {

/// The way from one sample's pixels as they are stored to those that the network gets.
struct Route {
  Turn turn;
  Extent upright;
  Extent resampled;  ///< to the model's spacing
  Extent frame;
  Resize resize = Resize::stretch;  ///< from the one to the other

  bool pads() const;
  /// Takes a picture all the way. `last` says what else is to change.
  void follow(const Picture& picture, const Turn& first, Conversion last,
              std::span<std::byte> result) const;
};

/// What the files of a collection are made into.
struct Preparation {
  SampleFiles files;
  Space space;
  int spatial_axes = 2;
  ImageForm form;                 ///< whose sides are the frame, if there is one
  std::optional<Resize> resize;   ///< into that; nothing if they all keep their size
  bool may_exceed_frame = false;  ///< so that nothing is cropped or shrunk
  bool drops_alpha = false;       ///< of some of them
  bool keeps_alpha_band = false;
  ImageForm mask;                ///< if they have masks, without its sides
  std::optional<Index> padding;  ///< of those, if any is padded: a value that none of them has

  /// From the options, or else as a trained model's data was, or else as the files are. Adds
  /// warnings to the collection.
  static Preparation of(Collection& collection, std::span<const Finding> findings,
                        const ReadOptions& options, const ModelClues& model);

  Route route_of(const Finding& finding) const;

  /// These take the bytes of the sample's frame.
  void read_image(const Collection& all, Index sample, std::span<std::byte> result) const;
  void read_mask(const Collection& all, Index sample, std::span<std::byte> result) const;
};

}  // namespace covey
