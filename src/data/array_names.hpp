#pragma once

#include "data/arrays/stored_array.hpp"
#include "data/read_options.hpp"

/// Telling from their names what the arrays of a file are for.
namespace covey {

/// The array or column with each sample's group, and what --groups is given to do without it.
inline constexpr const char* kGroupsName = "groups";
inline constexpr const char* kNoGroups = "none";
/// In Covey's own format: the value that masks are padded with, and the way in which the images
/// were resized.
inline constexpr const char* kPaddingName = "padding_value";
inline constexpr const char* kResizeName = "resize";
/// Likewise, if they were scans: the size of their voxels, and how many were turned or resampled.
inline constexpr const char* kSpacingName = "voxel_spacing";
inline constexpr const char* kChangedScansName = "changed_scans";

/// Whether it is one of those, which hold for all samples.
inline bool is_of_whole_file(const std::string& name) {
  return name == kPaddingName || name == kResizeName || name == kSpacingName ||
         name == kChangedScansName;
}

/// The name that an array of a split has in that format.
std::string canonical(const std::string& split, const std::string& word);

/// The arrays that make up one split. All but `images` may be null.
struct SplitArrays {
  std::string name;  ///< "train", "val", "test" or "root"
  const StoredArray* images = nullptr;
  const StoredArray* labels = nullptr;
  const StoredArray* class_names = nullptr;
  const StoredArray* files = nullptr;  ///< that the images were packed from
  const StoredArray* groups = nullptr;
  /// These are only in Covey's own format.
  const StoredArray *padding = nullptr, *resize = nullptr, *spacing = nullptr,
                    *changed_scans = nullptr;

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

/// The same, but only among the split's own. Null if there is none.
const StoredArray* array_in_split(const std::vector<StoredArray>& arrays, const std::string& split,
                                  const std::string& name);

bool has_images(const std::vector<StoredArray>& arrays, const ReadOptions& options);

/// Whether a name that an option gives stands for some array.
bool has_match(const std::vector<StoredArray>& arrays, const std::string& name);
bool has_array(const std::vector<StoredArray>& arrays, const std::string& name);

/// What the last word of a name says.
enum class Role : std::uint8_t { unknown, inputs, targets, class_names };
Role role_of(const std::string& name);

/// The split that a word of a name stands for, or else "root"; and the other words.
std::pair<std::string, std::string> split_in_name(const std::string& name);

/// "val" for "Validation", and so on. Empty if the word names no split.
std::string split_called(std::string_view word);

/// The arrays' names, shapes and types, a line each.
std::string inventory(const std::vector<StoredArray>& arrays);

}  // namespace covey
