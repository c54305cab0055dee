#pragma once

#include "data/opening.hpp"

namespace covey {

struct PackSettings {
  std::string source, out;
  ReadOptions reading;  ///< of a table, the labels are its columns
  std::string files, root;
  std::string groups;
  bool overwrite = false;
};

/// There is no model, so samples keep their sizes unless the options say otherwise.
inline const ModelClues kOnlyPacked{.takes_any_size = true};

/// All but `source` and the usual options for reading.
Options options_of(PackSettings& settings);

/// Opens a table that names files, or else whatever `open_data` does. Collective.
OpenData open_source(const Group& group, const PackSettings& settings);

}  // namespace covey
