#pragma once

#include "data/field_files.hpp"
#include "data/space.hpp"
#include "graph/graph.hpp"
#include "graph/normalization.hpp"
#include "hdf5/bundle.hpp"
#include "objective/task_choice.hpp"

namespace covey {

/// How the stored values of one input become what the network sees, in the order of its members.
struct InputDescription {
  std::string name;
  Shape shape;                 ///< of the samples that it was trained on, or one that encloses them
  std::optional<double> fill;  ///< for values that are missing
  Space space;                 ///< of scans
  std::optional<Resize> resize;  ///< how they got their size, if it is not their own
  bool takes_crops = false;  ///< whether they kept their own until they were used, for resized-crop
  std::optional<Shape> patch;         ///< the network's input, if that is only a part of a sample
  std::optional<double> pixel_scale;  ///< what they are divided by, unless their type tells
  ValueRange range;                   ///< of their values once they were divided, if that is known
  ValueRange bulk;                    ///< likewise, without outliers
  std::optional<Standardize> standardize;
  Normalization normalization;  ///< empty where that is left to the model

  Shape network_shape() const { return patch.value_or(shape); }
  /// What new data is held against.
  ValueRange usual_range() const { return bulk ? bulk : range; }
  /// Whether it can be run on samples of this shape.
  bool takes(const Shape& sample) const;
  /// Whether scans get its spacing, and whatever size that gives them.
  bool keeps_the_extent_of_scans() const { return space.has_spacing() && !resize; }

  /// As named lists, without its name.
  Bundle stored() const;
  static InputDescription from(const Bundle& stored, const std::string& name,
                               const std::string& origin);
};

/// The mean and the deviation of each channel with which a graph takes one of its inputs.
Normalization normalization_of(const Graph& graph, std::size_t input);

/// Gives all ranks the chief's numbers, integers and strings.
void broadcast(const Group& group, Bundle& bundle);

}  // namespace covey
