#pragma once

#include "data/augmentation.hpp"
#include "data/field_files.hpp"

namespace covey {

/// An input of a model that only its own loss and metrics are meant to read. Its arrays are found
/// as labels are, and their values stay as they are.
struct Target {
  std::string name;
  Shape shape;

  /// The `which` of the model's, with the shape that it has in a split. Refuses one that does not
  /// suit what the model declares. This and `read` are collective.
  static Target of(const FieldFiles& files, std::size_t which, const std::string& split,
                   const std::string& name, const std::optional<Shape>& declared,
                   const Shape& input);

  /// Whether it is a map with the axes of an input.
  bool lies_on(const Shape& input) const {
    return shape.pixels() > 1 && shape.rank() == input.rank();
  }
  Field read(const FieldFiles& files, std::size_t which, const std::string& split) const;

  /// Refuses the kinds of augmentation that it could not follow, where the input has this shape.
  void check_movable(const Augmentation& kinds, const Shape& input, bool is_class,
                     const Accepted& accepted) const;

  bool operator==(const Target&) const = default;
};

/// Each sample's class, counted from 0, if a target is one of a few whole numbers for each sample.
std::optional<std::vector<Index>> classes_in(const SampleSet& data, std::size_t target);

}  // namespace covey
