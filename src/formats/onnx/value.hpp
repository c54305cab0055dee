#pragma once

#include <memory>
#include <variant>

#include "base/arrays.hpp"
#include "formats/onnx/view.hpp"

/// What is known of a value of an ONNX graph, as its nodes are translated in order.
namespace covey::from_onnx {

/// Numbers that are worked out while reading, such as shapes.
struct Constant {
  Dims dims;
  std::vector<double> values;
  bool is_whole = true;  ///< whether its type is one of integers
  std::string source;    ///< a weight that it was computed from, if any

  static Constant list(const Dims& numbers) {
    return {{std::ssize(numbers)}, {numbers.begin(), numbers.end()}};
  }
  static Constant real(double number) { return {{}, {number}, false}; }
};

/// An array of real numbers that the file holds, and that may be trained.
struct Weight {
  std::string name;
  std::shared_ptr<const Array> array;
  View view;
  double factor = 1;  ///< that the graph has multiplied it by

  Weight seen_as(const View& other) const { return {name, array, other, factor}; }
};

/// What a layer computes. The view is of one sample, so its axis 0 is the file's axis 1.
struct Activation {
  int layer = 0;
  View view;
  bool is_shared = false;  ///< whether more than one node reads the layer

  const Dims& dims() const { return view.dims(); }
  std::size_t rank() const { return view.rank(); }
};

/// Random numbers, on their way to dropping a part of an activation.
struct Noise {
  Dims dims;
  double least = 0;  ///< while they are uniform, from this to one more
  /// Once they are a mask, the chance of `factor` rather than zero.
  std::optional<double> chance;
  double factor = 1;
};

/// A list of activations.
using Sequence = std::vector<Activation>;

/// What a refused node gives, or any node after it.
struct Unknown {
  bool follows_samples = true;
};

using Value = std::variant<Unknown, Constant, Weight, Activation, Noise, Sequence>;
using Values = std::vector<Value>;

}  // namespace covey::from_onnx
