#pragma once

#include "formats/onnx/value.hpp"

namespace covey::from_onnx {

/// Turns the tensors of one model into values, up to as many numbers as a model may have.
class TensorReader {
 public:
  /// External data must lie in the folder of `model`, or below it.
  explicit TensorReader(std::string model) : model_(std::move(model)) {}

  /// A Weight if its numbers are real, and else a Constant.
  Value read(const StoredTensor& tensor);

 private:
  std::string external_path(const StoredTensor& tensor) const;
  std::string external_bytes(const StoredTensor& tensor, std::size_t size) const;

  std::string model_;
  Index count_ = 0;
};

/// A Weight's values.
Constant constant_of(const Weight& weight);

}  // namespace covey::from_onnx
