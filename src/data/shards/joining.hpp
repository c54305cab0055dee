#pragma once

#include <memory>

#include "base/json.hpp"
#include "data/arrays/stored_array.hpp"

namespace covey {

/// The arrays of one name in many files, on their way to being one. Targets with only a few values
/// for each sample are gathered. Of the others, only their places are.
class Joining {
 public:
  /// `is_single` says that each file holds one sample, so that the joined array has one more axis.
  Joining(const StoredArray& first, bool is_single, bool holds_inputs);

  const std::string& name() const { return outline_.name; }

  /// What a file adds. Any rank may find that out for all.
  Json part_in(const std::string& path, const std::vector<StoredArray>& arrays) const;
  bool holds_inputs() const { return holds_inputs_; }
  /// Takes the part of the next file, which must have as many rows as its `inputs` have.
  void add(const Json& part, const Json& inputs);

  /// Once all are added. Refuses if a file lacks the array, or has it in another form.
  StoredArray joined(const std::shared_ptr<const std::vector<std::string>>& paths);

  /// Where a file's rows lie.
  struct Part {
    Index first_row = 0;
    std::optional<Index> offset;
  };

 private:
  using Run = std::pair<Shape, Index>;  ///< so many rows with these sides

  void add_place(const Json& part);
  bool is_gathered() const;
  std::vector<std::size_t> sample_dims(const StoredArray& array) const;
  Json sound_part(const StoredArray& array) const;

  StoredArray outline_;  ///< of the first, without the means to read it
  bool is_single_;
  bool holds_inputs_;
  bool is_common_;  ///< as the names of the classes are, which each file only repeats

  std::string problem_;
  Index rows_ = 0;
  bool has_gaps_ = false;
  bool has_boxes_ = true;
  std::vector<Part> parts_;
  std::vector<Run> runs_;
  std::vector<std::string> files_;  ///< that hold those
  std::vector<double> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace covey
