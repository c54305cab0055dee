#pragma once

#include "data/array_names.hpp"
#include "data/classes.hpp"
#include "data/stored_images.hpp"

namespace covey {

/// The arrays of a file, of whatever format, understood as splits of images and labels.
class Source {
 public:
  Source(std::string path, std::vector<StoredArray> arrays, ReadOptions options,
         ModelClues model = {});
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::vector<StoredArray>& arrays() const { return arrays_; }
  /// Those of "train", "val", "test" and "root" that it has.
  std::vector<std::string> splits() const;

  /// The splits that are taken as unlabelled, because their labels are all -1 or all NaN.
  const std::vector<std::string>& withheld() const { return withheld_; }

  const StoredArray& image_array(const std::string& split) const {
    return *arrays_of(split).images;
  }
  /// In the size and with the channels that the options ask for, and in `type` if that is given.
  StoredImages images(const std::string& split, std::optional<Type> type = {}) const;
  /// Whether they are rows of numbers beside other inputs, to which no option for pixels applies.
  bool is_side_table(const std::string& split) const;
  /// Whether they are to be resized only as they are used, since resized-crop cuts from them as
  /// they are.
  bool keeps_sizes_for_crops(const std::string& split) const;
  /// The shape that the model takes them in. It is theirs, unless they are kept as they are for
  /// crops.
  Shape taken_shape(const std::string& split) const;
  /// What was done to them, if they were scans. Refuses a packed file in another space than the
  /// model's.
  Space space(const std::string& split) const;
  /// How many of those it has changed.
  Index changed_scans(const std::string& split) const;
  /// How they get that shape, if it is not their own.
  std::optional<Resize> resize(const std::string& split) const;
  /// Null if the split has no targets.
  const StoredArray* target_array(const std::string& split) const {
    return arrays_of(split).labels;
  }
  /// The value that its masks are padded with, if they are.
  std::optional<Index> padding(const std::string& split) const;
  /// Those as numbers, in a row or a map for each image. Nothing if they are strings. A map has
  /// the sides of its image, or else `sides`.
  std::optional<StoredImages> targets(const std::string& split, const Shape& sides = {}) const;
  /// Those as one class for each image, or nothing if there are none.
  std::optional<Labels> labels(const std::string& split) const;
  std::vector<std::string> class_names(const std::string& split) const;
  /// Each image's group, from the array of this name, or else from the one called `groups`. Empty
  /// if the split has none, or if the name is `kNoGroups`. The first split must have a named one.
  std::vector<std::string> groups(const std::string& split, const std::string& array) const;
  /// The files that the images were packed from; empty if that is not known.
  std::vector<std::string> files(const std::string& split) const;

  /// The files that its images and targets are read from.
  std::vector<std::string> sources(const std::string& split) const;

  /// Warnings that the layout may not be what was meant, and of gaps that the user has accepted.
  std::vector<std::string> doubts(const std::string& split, bool with_targets) const;

  /// A split as messages call it.
  std::string origin(const std::string& split) const;

 private:
  const SplitArrays& arrays_of(const std::string& split) const;
  bool is_table(const StoredArray& array) const;
  /// The size that images are to get and the way, unless they keep their own.
  std::optional<std::pair<Extent, Resize>> frame_for(const StoredImages& images) const;
  StoredImages stored_images(const std::string& split, std::optional<Type> type = {}) const;
  StoredImages with_two_classes(const StoredImages& masks, const std::string& split) const;
  void require_true_values(const StoredArray& array) const;
  std::vector<Index> numbers(const SplitArrays& split) const;
  std::vector<std::string> texts(const SplitArrays& split) const;
  std::vector<std::string> distinct_texts() const;
  void find_withheld_labels();
  std::optional<Index> first_label(const Labels& labels) const;

  std::string path_;
  std::vector<StoredArray> arrays_;
  ReadOptions options_;
  ModelClues model_;
  std::vector<SplitArrays> splits_;
  std::vector<std::string> withheld_;
};

}  // namespace covey
