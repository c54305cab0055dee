#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/tensor.hpp"

namespace covey::cuda {

/// The memory that some work touches.
struct Footprint {
  Tensors reads, writes;

  /// Whether the order of the two pieces of work matters.
  bool conflicts_with(const Footprint& other) const {
    return overlap(writes, other.writes) || overlap(writes, other.reads) ||
           overlap(reads, other.writes);
  }

 private:
  static bool overlap(const Tensors& some, const Tensors& others) {
    const auto start = [](const Tensor& t) {
      return reinterpret_cast<std::uintptr_t>(t.data<void>());
    };
    return std::ranges::any_of(some, [&](const Tensor& a) {
      return std::ranges::any_of(others, [&](const Tensor& b) {
        return std::max(start(a), start(b)) < std::min(start(a) + a.bytes(), start(b) + b.bytes());
      });
    });
  }
};

}  // namespace covey::cuda
