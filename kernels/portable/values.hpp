#pragma once

#include <utility>

#include "base/portable.hpp"
#include "kernels/tensor.hpp"

/// Kernels that are written once for all backends. Each is a struct of operands whose call operator
/// does one of `threads()` pieces of work, none of which reads what another writes. Beside it is a
/// `work_for<Values>(operation)`, where `Values` is how a backend reaches activations and
/// parameters. PyTorch and finite differences are what these are tested against.
namespace covey::portable {

/// `Values` in the host's memory. The GPU has its own.
template <class T>
class HostValues {
 public:
  HostValues() = default;
  HostValues(const Tensor& tensor) : data_(tensor.data<T>()), size_(tensor.size) {}
  HostValues(T* data, Index size) : data_(data), size_(size) {}

  explicit operator bool() const { return data_ != nullptr; }
  Index size() const { return size_; }
  T operator[](Index i) const { return data_[i]; }
  void set(Index i, T value) const { data_[i] = value; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

/// float, or double in the reference.
template <class Values>
using NumberOf = decltype(std::declval<Values>()[0]);

/// Does all the pieces, in order.
template <class Work>
void run_on_host(const Work& work) {
  for (Index i = 0; i < work.threads(); ++i) work(i);
}

}  // namespace covey::portable
