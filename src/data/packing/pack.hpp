#pragma once

#include "data/pictures/picture_set.hpp"
#include "data/read_options.hpp"

namespace covey {

struct PackSettings {
  std::string source, out;
  ReadOptions reading;
  std::optional<Extent> size;
  std::optional<Index> channels;
  bool skip_bad = false;
  bool overwrite = false;
};

/// All but `source`.
Options options_of(PackSettings& settings);

/// What a packed file holds.
struct PackReport {
  std::vector<std::pair<std::string, Index>> splits;  ///< each with its count of images
  ImageForm form;                                     ///< of the first
  std::vector<std::string> classes;
  Index skipped = 0;
};

/// Writes any data that Covey reads, or a folder of image files, as a canonical file. Collective;
/// only the chief gets the report.
PackReport pack(const Group& group, const PackSettings& settings, const ReadingListener& listener);

}  // namespace covey
