#pragma once

#include <string>
#include <vector>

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
  std::vector<double> values;  ///< for each sample, one for each of the columns
  Texts columns;

  Texts warnings;
  Index skipped = 0;  ///< files

  Index size() const { return std::ssize(names); }
  std::string path(Index sample) const;
  bool has_mask(Index sample) const { return !masks.empty() && !masks[sample].empty(); }

  /// Drops the other samples.
  void keep(const std::function<bool(Index)>& wanted);
  /// Gives all ranks the chief's.
  void broadcast(const Group& group);
};

}  // namespace covey
