#pragma once

#include "data/arrays/stored_array.hpp"
#include "data/read_options.hpp"

/// Telling from their names what the arrays of a file are for.
namespace covey {

/// The arrays that make up one split. All but `images` may be null.
struct SplitArrays {
  std::string name;  ///< "train", "val", "test" or "root"
  const StoredArray* images = nullptr;
  const StoredArray* labels = nullptr;
  const StoredArray* class_names = nullptr;
  const StoredArray* files = nullptr;  ///< that the images were packed from

  /// Whether the images have the name that Covey's own format gives them.
  bool is_canonical() const;
};

/// In the order train, val, test, root. Refuses a file without images, or with two candidates for
/// one part, and says what it holds.
std::vector<SplitArrays> find_splits(const std::string& path,
                                     const std::vector<StoredArray>& arrays,
                                     const ReadOptions& options);

/// The array that a name given for `option` stands for in a split. Refuses if there is none.
const StoredArray& array_called(const std::string& path, const std::vector<StoredArray>& arrays,
                                const std::string& split, const std::string& option,
                                const std::string& name);

bool has_images(const std::vector<StoredArray>& arrays, const ReadOptions& options);

/// "val" for "Validation", and so on. Empty if the word names no split.
std::string split_called(std::string_view word);

/// The arrays' names, shapes and types, a line each.
std::string inventory(const std::vector<StoredArray>& arrays);

}  // namespace covey
