#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/index.hpp"

namespace covey {

/// What a Python script says about data that it feeds. The folder's arrays are a sample of it.
struct Manifest {
  enum class Kind : std::uint8_t {
    whole,     ///< the arrays are all of it, but the next launch may get other random samples
    dataset,   ///< workers load the samples that Covey picks
    loader,    ///< they load each rank's share of batches that they pick themselves
    collated,  ///< they load whole batches
    spooled,   ///< the script leaves whole batches in the folder
  };

  std::string folder;
  Kind kind = Kind::whole;
  std::vector<std::string> arrays;  ///< the names of those that are fed
  std::optional<Index> count;       ///< of the samples in a pass
  Index batch_size = 0;             ///< the largest, where it brings batches
  Index steps = 0;                  ///< of those in a pass; zero if that is unknown
  Index workers = 0;                ///< beside each rank; zero leaves it to the cores
  bool is_vouched_for = false;      ///< whether the script sees to it that a run keeps its data

  bool brings_order() const { return kind >= Kind::loader; }
  bool brings_whole_batches() const { return kind >= Kind::collated; }

  /// Nothing unless `path` is such a folder.
  static std::optional<Manifest> in(const std::string& path);
};

}  // namespace covey
