#pragma once

#include "formats/onnx/file.hpp"
#include "tracing/tracer.hpp"

namespace covey::from_onnx {

/// Turns the tensors of one model into values, up to as many numbers as a model may have.
class TensorReader {
 public:
  /// External data must lie in the folder of `model`, or below it.
  TensorReader(tracing::Tracer& tracer, std::string model)
      : tracer_(tracer), model_(std::move(model)) {}

  /// A weight of this name if its numbers are real, and else a constant.
  tracing::Value read(const StoredTensor& tensor, const std::string& name);

 private:
  std::string external_path(const StoredTensor& tensor) const;
  std::string external_bytes(const StoredTensor& tensor, std::size_t size) const;

  tracing::Tracer& tracer_;
  std::string model_;
  Index count_ = 0;
};

}  // namespace covey::from_onnx
