#pragma once

#include <optional>

#include "base/mapping.hpp"
#include "cluster/group.hpp"

namespace covey {

/// A file without a name that all ranks of a node share. It goes when the last of them ends.
struct NodeFile {
  std::shared_ptr<const Descriptor> descriptor;
  std::string origin;  ///< for messages

  /// Reserves it in the first of `folders` that has room, on each node. A folder in memory has no
  /// more room than half of what the job may use. Nothing unless all nodes find one. Collective
  /// over `group`, of which `node` is this rank's part.
  static std::optional<NodeFile> reserve(const Group& group, const Group& node, std::size_t bytes,
                                         const std::vector<std::string>& folders);
};

}  // namespace covey
