#pragma once

#include <string>
#include <vector>

#include <optional>
#include "base/index.hpp"
#include "cluster/group.hpp"

namespace covey {

/// Samples that are an image file each. The lists have an item for each sample, or none at all.
struct Collection {
  using Texts = std::vector<std::string>;

  std::string origin;  ///< the folder or the table, for messages
  std::string root;    ///< that the names are relative to
  Texts names;
  Texts splits;  ///< of which each lies in one piece
  Texts labels;  ///< empty in a split that has none, as are the masks
  Texts masks;   ///< their paths
  Texts groups;
  /// If each channel has a file: for each sample, those after the first. They are relative as the
  /// first is.
  Texts more_names, more_masks;
  Texts titles;                      ///< what the samples are called, if not as their files are
  std::optional<double> unlabelled;  ///< a value of the masks that counts as missing
  std::vector<double> values;        ///< for each sample, one for each of the columns
  Texts columns;

  Texts warnings;
  Index skipped = 0;  ///< files

  Index size() const { return std::ssize(names); }
  std::string path(Index sample) const;
  /// Of all its channels.
  Texts paths(Index sample) const;
  Texts mask_paths(Index sample) const;
  bool has_mask(Index sample) const { return !masks.empty() && !masks[sample].empty(); }

  /// Leaves these samples, in this order.
  void choose(const std::vector<Index>& samples);
  /// Drops the other samples.
  void keep(const std::function<bool(Index)>& wanted);
  /// Gives all ranks the chief's.
  void broadcast(const Group& group);
};

}  // namespace covey
