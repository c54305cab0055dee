#pragma once

#include <optional>

#include "data/collections/collection.hpp"
#include "data/read_options.hpp"

namespace covey {

/// The files in a folder of pictures, at any depth and in the order of their paths.
struct PictureFolder {
  struct File {
    std::string path;        ///< within the folder
    std::string class_name;  ///< the folder that it lies in below its split, if any
  };
  struct Split {
    std::string name;  ///< "train", "val", "test", or else only "root"
    std::vector<File> files;
  };

  std::string root;
  std::vector<Split> splits;
  std::vector<std::string> strays;  ///< the paths of pictures beside the splits
  std::vector<std::string> others;  ///< of what lies beside folders and is no picture, as a README
  std::vector<std::string> masks;   ///< of the files in a folder of masks beside one of images

  /// Nothing unless `path` is a folder of pictures, rather than of arrays. Refuses one that could
  /// be either.
  static std::optional<PictureFolder> find(const std::string& path, const ReadOptions& options);

  /// With their classes, or with their masks if they have any. Those may be in the folder that the
  /// options name.
  Collection collection(const ReadOptions& options) const;
};

/// The image files of a folder or a pattern, with their targets. Nothing if `path` is something
/// else.
std::optional<Collection> collection_at(const std::string& path, const ReadOptions& options);

/// Refuses the options that only arrays have a use for.
void refuse_array_options(const ReadOptions& options, const std::string& pictures);

}  // namespace covey
