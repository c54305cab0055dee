#pragma once

#include "base/mapping.hpp"
#include "data/classes.hpp"
#include "data/image_form.hpp"

namespace covey {

/// All of one split of a packed file but its pixels.
struct PackedSplit {
  std::string name;  ///< "train", "val", "test" or "root"
  Index count = 0;
  ImageForm form;
  std::optional<Labels> labels;
  std::vector<std::string> files;  ///< that the images came from, if they did

  std::size_t bytes() const { return static_cast<std::size_t>(count) * form.bytes(); }
};

/// A canonical data file in the making. It has a temporary name until it is committed, and is
/// removed if it never is. HDF5 only sets room aside for the pixels, so they need not fit in
/// memory.
class PackedFile {
 public:
  PackedFile(std::string path, std::vector<PackedSplit> splits);

  const std::vector<PackedSplit>& splits() const { return splits_; }

  /// Takes the next pixels of a split.
  void append(std::size_t split, std::span<const std::byte> pixels);
  /// Takes all the pixels that another file was given.
  void append(const PackedFile& other);

  void commit();

 private:
  /// The name of a file that goes when this does.
  struct Temporary {
    explicit Temporary(const std::string& beside);
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
    ~Temporary();

    std::string path;
  };

  std::string path_;
  std::vector<PackedSplit> splits_;
  Temporary partial_;
  std::vector<std::size_t> offsets_;  ///< of each split's pixels
  std::vector<std::size_t> written_;  ///< of those bytes
  Descriptor file_;
};

/// Whether `covey pack` wrote this file.
bool is_packed_file(const std::string& path);

}  // namespace covey
