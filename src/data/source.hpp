#pragma once

#include "data/array_names.hpp"
#include "data/classes.hpp"
#include "data/stored_images.hpp"

namespace covey {

/// The arrays of a file, of whatever format, understood as splits of images and labels.
class Source {
 public:
  /// `wanted` is the shape that a model takes. It only settles layouts that are ambiguous.
  Source(std::string path, std::vector<StoredArray> arrays, ReadOptions options,
         std::optional<ImageShape> wanted = {});
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::vector<StoredArray>& arrays() const { return arrays_; }
  /// Those of "train", "val", "test" and "root" that it has.
  std::vector<std::string> splits() const;

  StoredImages images(const std::string& split) const;
  /// One for each image, or nothing if the split has no labels.
  std::optional<Labels> labels(const std::string& split) const;
  /// The files that the images were packed from; empty if that is not known.
  std::vector<std::string> files(const std::string& split) const;

  /// A split as messages call it.
  std::string origin(const std::string& split) const;

 private:
  const SplitArrays& arrays_of(const std::string& split) const;
  std::vector<Index> numbers(const SplitArrays& split) const;
  std::vector<std::string> texts(const SplitArrays& split) const;
  std::vector<std::string> distinct_texts() const;
  std::optional<Index> first_label(const Labels& labels) const;

  std::string path_;
  std::vector<StoredArray> arrays_;
  ReadOptions options_;
  std::optional<ImageShape> wanted_;
  std::vector<SplitArrays> splits_;
};

}  // namespace covey
