#pragma once

#include <map>
#include <memory>
#include <optional>

#include "data/classes.hpp"
#include "data/dataset.hpp"
#include "data/opening.hpp"

namespace covey {

class Source;
class StoredImages;

/// The values of an array, and what a look at them has found.
struct Pixels {
  Field field;
  Review review;
};

/// While one exists, the images that this process decodes are kept, and loading them again shares
/// them. A world loads its data under one before it splits, so that each node still holds one copy
/// however many groups it has.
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
  DataFile(const Group& group, const std::string& path, const ReadOptions& options,
           const ModelClues& model = {});
  DataFile(Group group, std::string path, OpenData data, const ModelClues& model);
  DataFile(DataFile&&) noexcept;
  ~DataFile();

  const Source& source() const { return *source_; }
  const OpenData& opened() const { return opened_; }

  const std::vector<std::string>& splits() const { return splits_; }
  /// The first of these splits that it has.
  std::optional<std::string> find(const std::vector<std::string>& preferred) const;
  /// The same, but refuses if it has none.
  std::string require(const std::vector<std::string>& preferred) const;

  Shape shape(const std::string& split) const;
  /// See `Source` for these.
  bool keeps_sizes_for_crops(const std::string& split) const;
  Shape taken_shape(const std::string& split) const;
  Space space(const std::string& split) const;
  std::optional<Resize> resize(const std::string& split) const;
  /// What a model must divide by to see other files as it sees this one, unless their type tells.
  /// Integers of 8 or 16 bits without a sign are divided by their largest value. Others are divided
  /// by 255 if all in the first split lie from 0 to 255, and else by 1.
  std::optional<double> pixel_scale() const;
  /// The inputs as they would be loaded, and what they are divided by.
  std::pair<StoredImages, double> inputs(const std::string& split) const;

  bool has_targets(const std::string& split) const;
  /// Whether they are strings, or a list of integers. Nothing is read to tell.
  bool has_plain_labels(const std::string& split) const;
  /// What messages call the targets. This and the next calls refuse a split that has none.
  std::string targets_origin(const std::string& split) const;
  /// The targets as they are stored, with channels last, and absent if they are strings. A sample's
  /// are a row, of which there may be one, or a map of its pixels. Missing ones are NaN.
  /// Once `sides` are given for a split, its maps may have those in place of the inputs'.
  const Field& numbers(const std::string& split, const Shape& sides = {}) const;
  /// Whether an earlier launch has been through all of those.
  bool are_numbers_known(const std::string& split) const;
  /// Empty unless they have been read.
  Review review_of_numbers(const std::string& split) const;
  /// The value in those that is only padding, if there is one.
  std::optional<Index> padding(const std::string& split) const;
  /// The targets as one class for each sample.
  Labels labels(const std::string& split) const;
  /// Empty if the file has none.
  std::vector<std::string> class_names(const std::string& split) const;
  /// See `Source::groups`.
  std::vector<std::string> groups(const std::string& split, const std::string& array) const;

  /// See `held` for where the inputs then are.
  Dataset load(const std::string& split, const Field& targets) const;
  /// What `load` would say of a split whose inputs have this review.
  Dataset outline(const std::string& split, const Review& review, bool with_targets) const;

  /// Runs `read`, and if that meets a damaged image file, names all such.
  void naming_damage(const std::function<void()>& read) const;

 private:
  void require_targets(const std::string& split) const;
  bool fits_a_byte(const std::string& split) const;
  template <class Ask>
  auto agreed(const Ask& ask) const;

  Group group_;
  std::string path_;
  OpenData opened_;  ///< without the arrays
  std::unique_ptr<Source> source_;
  std::vector<std::string> splits_;
  mutable std::map<std::string, Pixels> numbers_;  ///< of the splits that were asked for
  mutable std::map<std::string, Shape> sides_;     ///< and what they were asked with
  mutable std::map<std::string, bool> fits_a_byte_;
};

}  // namespace covey
