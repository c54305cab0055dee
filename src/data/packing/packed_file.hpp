#pragma once

#include "base/partial_file.hpp"
#include "base/sizes.hpp"
#include "base/type.hpp"
#include "data/classes.hpp"
#include "data/framing.hpp"
#include "data/space.hpp"

namespace covey {

/// An array of a packed file whose values come later.
struct PackedArray {
  std::string name;
  Shape sample;
  Type type = Type::u8;
  std::shared_ptr<const Sizes> sizes;  ///< the samples' spatial sides, if they differ
};

/// All of one split of a packed file but the values of its large arrays.
struct PackedSplit {
  std::string name;  ///< "train", "val", "test" or "root"
  Index count = 0;
  std::vector<PackedArray> arrays;  ///< the images, and then any targets that are not `labels`
  std::optional<Labels> labels;
  std::vector<std::string> target_names;  ///< of the classes or columns of such other targets
  std::vector<std::string> files;         ///< that the images came from, if they did
  std::vector<std::string> groups;
};

struct PackedOutline {
  std::vector<PackedSplit> splits;
  std::optional<Resize> resize;
  std::optional<Index> padding;
  Space space;
  Index changed_scans = 0;
  std::string group_column;  ///< another name for the groups
};

/// A canonical data file in the making. Its large arrays need not fit in memory.
class PackedFile {
 public:
  PackedFile(std::string path, const PackedOutline& outline);

  /// Takes the next values of one of a split's arrays.
  void append(std::size_t split, std::size_t array, std::span<const std::byte> values);

  void commit();

 private:
  PartialFile file_;
  std::vector<std::vector<std::size_t>> next_;  ///< the place for each split's arrays
};

/// Whether this file is as `covey pack` left it.
bool is_packed_file(const std::string& path);

}  // namespace covey
