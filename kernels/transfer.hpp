#pragma once

#include <span>
#include <vector>

#include "kernels/backend.hpp"

/// Whole tensors between the host and a backend. These calls allocate and wait, so they are for
/// setting up and for saving, not for steps.
namespace covey {

/// Element `i` of a tensor in host memory whose type is i32, bf16, f32 or f64.
double element(const Tensor& staged, Index i);

/// Converts from the tensor's type. T is float or double.
template <class T>
void download(Backend& backend, const Tensor& tensor, std::span<T> values);

template <class T>
std::vector<T> download(Backend& backend, const Tensor& tensor) {
  std::vector<T> values(tensor.size);
  download(backend, tensor, std::span(values));
  return values;
}

/// Converts to the tensor's type. T is float or double.
template <class T>
void upload(Backend& backend, std::span<const T> values, const Tensor& tensor);

void upload_bytes(Backend& backend, std::span<const std::byte> bytes, const Tensor& tensor);

}  // namespace covey
