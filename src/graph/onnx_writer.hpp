#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/arrays.hpp"
#include "base/shape.hpp"

namespace covey {

/// Takes down one node in the terms of ONNX's operator set 13, where channels come first. Its calls
/// return the names of values.
class OnnxWriter {
 public:
  using Names = std::vector<std::string>;
  using Attributes =
      std::map<std::string, std::variant<Index, float, std::vector<Index>, std::string>>;

  virtual ~OnnxWriter() = default;

  /// The node's input as it is.
  virtual std::string input(std::size_t which) = 0;
  /// The same with `rank` axes a sample: flattened to one, or a flat one made a single pixel.
  virtual std::string input(std::size_t which, int rank) = 0;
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
