#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/arrays.hpp"
#include "base/shape.hpp"
#include "graph/form.hpp"

namespace covey {

/// Takes down one node in the terms of ONNX's operator set 13, where channels come first. Its calls
/// return the names of values.
class OnnxWriter {
 public:
  using Names = std::vector<std::string>;
  using Attributes =
      std::map<std::string, std::variant<Index, float, std::vector<Index>, std::string>>;

  /// ONNX's numbers for types.
  static constexpr Index kFloat = 1, kInteger = 7, kBoolean = 9;

  virtual ~OnnxWriter() = default;

  /// The node's input as it is.
  virtual std::string input(std::size_t which) = 0;
  /// The same with `rank` axes a sample: flattened to one, or a flat one made a single pixel.
  virtual std::string input(std::size_t which, int rank) = 0;
  /// Of the node's value, and of its inputs.
  virtual Form form() const = 0;
  virtual Form input_form(std::size_t which) const = 0;

  /// An input with its axes in Covey's order, as shared values always have them.
  std::string plain(std::size_t which);
  /// The node's value, from one in that order.
  std::string from_plain(const std::string& x);
  /// An input as it broadcasts against the node's value.
  std::string aligned(std::size_t which);
  /// ONNX's number for an axis of a plain value.
  static Index axis_of(const Form& form, int axis) { return axis + (form.is_shared ? 0 : 1); }
  /// The same for a value as it is held, where the channels of a sample come first.
  static Index held_axis_of(const Form& form, int axis) {
    return form.is_shared ? axis : (axis + 1) % form.shape.rank() + 1;
  }
  /// These take plain values. They refuse sides that depend on the size of the batch.
  std::string reshaped(const std::string& x, const Form& form);
  std::string expanded(const std::string& x, const Form& form);
  virtual void require_fixed_shapes() const = 0;
  /// A list of one number: the size of the batch.
  virtual std::string batch_size() = 0;

  /// `first`, and then the node's parameters.
  virtual Names with_parameters(const std::string& first) = 0;

  virtual std::string constant(const std::string& what, const Array& array) = 0;
  virtual std::string integers(const std::string& what, const std::vector<Index>& values) = 0;
  std::string scalar(float value) { return constant("constant", {{}, {value}}); }
  /// What a sample with `rank` axes can be multiplied by.
  static Array per_channel(const std::vector<double>& values, int rank) {
    Array array{std::vector<std::size_t>(rank, 1), {values.begin(), values.end()}};
    array.dims.front() = values.size();
    return array;
  }

  virtual std::string node(const std::string& type, const Names& inputs,
                           const Attributes& attributes) = 0;
  std::string node(const std::string& type, const Names& inputs) { return node(type, inputs, {}); }

  /// x times the node's first parameter plus its second, both of a value for each channel.
  std::string affine(const std::string& x, const Shape& sample);

  /// `axes` are those of a sample, so the batch stays first.
  std::string transposed(const std::string& x, const Shape& axes);
  std::string channels_last(const std::string& x, int rank);
  std::string channels_first(const std::string& x, int rank);
};

}  // namespace covey
