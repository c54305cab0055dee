#pragma once

#include <string>
#include <vector>

#include "cluster/group.hpp"

namespace covey {

/// A hidden folder through which groups of ranks tell each other things, for one launch. A rank
/// that computes answers no MPI message, not even a one-sided one over TCP, so a queue in a rank's
/// memory would stall. The file system is always there to answer.
///
/// Any thread may use it, without the other ranks.
class MessageFolder {
 public:
  /// Makes it in `parent`, which the caller holds, with `flags` raised. Refuses if some rank cannot
  /// see it. Collective.
  MessageFolder(const Group& world, const std::string& parent,
                const std::vector<std::string>& flags);
  MessageFolder(const MessageFolder&) = delete;
  MessageFolder& operator=(const MessageFolder&) = delete;
  /// The chief's removes the folder.
  ~MessageFolder();

  /// True for only the first of all who claim this name.
  bool claim(const std::string& name) const;

  /// A flag can only be lowered, which works on a full disk too.
  bool is_raised(const std::string& flag) const;
  void lower(const std::string& flag) const;

  /// The place for any other file.
  std::string path_of(const std::string& name) const { return folder_ + '/' + name; }

 private:
  std::string folder_;
  bool owned_;
};

}  // namespace covey
