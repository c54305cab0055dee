#pragma once

#include "cluster/group.hpp"
#include "data/layout.hpp"
#include "data/read_options.hpp"

namespace covey {

/// Data of any form, as arrays that are not read yet.
struct OpenData {
  std::vector<StoredArray> arrays;
  ReadOptions options;                ///< those that are left to apply to them
  std::vector<std::string> warnings;  ///< on the chief
  Index skipped = 0;                  ///< files
  bool drops_alpha = false;           ///< whether some of them have transparency
  /// Only image files have it. It refuses all that are damaged, once one has been. Collective.
  std::function<void(const Group&, const ReadingProgress&)> name_all_damage;

  bool is_of_files() const { return name_all_damage != nullptr; }
};

/// A file, or a folder of arrays, shards, series or image files. Collective.
OpenData open_data(const Group& group, const std::string& path, const ReadOptions& options,
                   const ModelClues& model);

}  // namespace covey
