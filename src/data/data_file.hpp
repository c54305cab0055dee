#pragma once

#include <memory>
#include <optional>

#include "cluster/group.hpp"
#include "data/classes.hpp"
#include "data/dataset.hpp"
#include "data/read_options.hpp"

namespace covey {

class Source;

/// While one exists, the images that this process decodes stay in memory, and loading them again
/// shares them. A world loads its data under one before it splits, so that each node still holds
/// one copy however many groups it has.
class KeptImages {
 public:
  KeptImages();
  KeptImages(const KeptImages&) = delete;
  KeptImages& operator=(const KeptImages&) = delete;
  ~KeptImages();
};

/// A data set on disk, opened by all the ranks of a group. Its calls are collective, and its
/// errors are agreed.
class DataFile {
 public:
  /// `wanted` is the shape that a model takes. It only settles layouts that are ambiguous.
  DataFile(Group group, std::string path, const ReadOptions& options,
           std::optional<Shape> wanted = {});
  ~DataFile();

  const std::vector<std::string>& splits() const { return splits_; }
  /// The first of these splits that it has.
  std::optional<std::string> find(const std::vector<std::string>& preferred) const;
  /// The same, but refuses if it has none.
  std::string require(const std::vector<std::string>& preferred) const;

  Shape shape(const std::string& split) const;
  /// Nothing if the split has no labels.
  std::optional<Labels> labels(const std::string& split) const;
  Labels required_labels(const std::string& split) const;

  /// Maps the images if the file holds them as they are; otherwise one rank per node decodes them.
  /// Where the targets are unknown, the chief gets the names of the images' files, if there are
  /// any.
  Dataset load(const std::string& split, const Field& targets) const;

 private:
  Group group_;
  std::string path_;
  std::optional<double> pixel_scale_;
  std::unique_ptr<Source> source_;
  std::vector<std::string> splits_;
};

}  // namespace covey
