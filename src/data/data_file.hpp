#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cluster/group.hpp"
#include "data/classes.hpp"
#include "data/dataset.hpp"
#include "data/layout.hpp"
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
  DataFile(Group group, std::string path, const ReadOptions& options, const ModelClues& model = {});
  DataFile(DataFile&&) noexcept;
  ~DataFile();

  const std::vector<std::string>& splits() const { return splits_; }
  /// The first of these splits that it has.
  std::optional<std::string> find(const std::vector<std::string>& preferred) const;
  /// The same, but refuses if it has none.
  std::string require(const std::vector<std::string>& preferred) const;

  Shape shape(const std::string& split) const;
  bool has_targets(const std::string& split) const;
  /// Whether they are strings, or a list of integers. Nothing is read to tell.
  bool has_plain_labels(const std::string& split) const;
  /// What messages call the targets. This and the next calls refuse a split that has none.
  std::string targets_origin(const std::string& split) const;
  /// The targets as they are stored, with channels last, and absent if they are strings. A sample's
  /// are a row, of which there may be one, or a map of its pixels. Refuses any that is not finite.
  const Field& numbers(const std::string& split) const;
  /// The targets as one class for each sample.
  Labels labels(const std::string& split) const;
  /// Empty if the file has none.
  std::vector<std::string> class_names(const std::string& split) const;
  /// Samples with the same value in this array get the same number.
  std::vector<Index> groups(const std::string& split, const std::string& array) const;

  /// Maps the images if the file holds them as they are; otherwise one rank per node decodes them.
  /// Where the targets are unknown, the chief gets the names of the images' files, if there are
  /// any.
  Dataset load(const std::string& split, const Field& targets) const;

 private:
  void require_targets(const std::string& split) const;

  Group group_;
  std::string path_;
  ReadOptions options_;
  std::unique_ptr<Source> source_;
  std::vector<std::string> splits_;
  mutable std::map<std::string, Field> numbers_;  ///< of the splits that were asked for
};

}  // namespace covey
