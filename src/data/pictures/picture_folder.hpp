#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/read_options.hpp"

namespace covey {

/// The files in a folder of pictures, at any depth and in the order of their paths.
struct PictureFolder {
  static constexpr int kMostDepth = 32;

  struct File {
    std::string path;        ///< within the folder
    std::string class_name;  ///< the folder that it lies in below its split, if any
  };
  struct Split {
    std::string name;  ///< "train", "val", "test", or else only "root"
    std::vector<File> files;
  };

  std::vector<Split> splits;
  std::vector<std::string> strays;  ///< the paths of pictures beside the splits

  /// Nothing unless `path` is a folder with a picture in it, and without arrays of images. Files
  /// beside folders, such as a README, count only if they are pictures. `output` never does.
  static std::optional<PictureFolder> find(const std::string& path, const ReadOptions& options,
                                           const std::string& output);
};

/// Refuses the options that only arrays have a use for.
void refuse_array_options(const ReadOptions& options, const std::string& pictures);

}  // namespace covey
