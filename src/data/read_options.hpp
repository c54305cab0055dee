#pragma once

#include <optional>
#include <string>

#include "base/options.hpp"
#include "data/arrays/stored_array.hpp"

namespace covey {

/// What the user says about a data file. Whatever is empty is guessed.
struct ReadOptions {
  std::string images, labels;  ///< the names of arrays
  std::string layout;
  std::optional<double> pixel_scale;
  bool is_standardized = false;     ///< afterwards, so that the range of the pixels is no matter
  std::vector<StoredArray> arrays;  ///< in the caller's memory, to be read in place of the file's
};

Options options_of(ReadOptions& reading);

/// --data, and then those.
Options options_of(std::string& path, ReadOptions& reading);

}  // namespace covey
