#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/index.hpp"
#include "base/type.hpp"

namespace covey {

/// A stretch of memory. A plan names its blocks first and gives them addresses afterwards.
struct Block {
  std::byte* address = nullptr;
  std::size_t bytes = 0;
};

/// A run of elements in a block. Only the block's backend may follow the address, unless the block
/// is staging memory. A default Tensor stands for an optional operand that is absent.
struct Tensor {
  const Block* block = nullptr;
  std::size_t offset = 0;  ///< in bytes
  Index size = 0;          ///< in elements
  Type type = Type::f32;

  explicit operator bool() const { return block != nullptr; }
  std::size_t bytes() const { return static_cast<std::size_t>(size) * size_of(type); }

  /// Null if the tensor is absent.
  template <class T>
  T* data() const {
    return block == nullptr ? nullptr : reinterpret_cast<T*>(block->address + offset);
  }

  /// Absent if this tensor is.
  Tensor slice(Range range) const {
    if (block == nullptr) return {};
    return {block, offset + static_cast<std::size_t>(range.begin) * size_of(type), range.size(),
            type};
  }
};

using Tensors = std::vector<Tensor>;
/// The members of an operation that are tensors.
using TensorRefs = std::vector<std::reference_wrapper<const Tensor>>;

/// Owns memory that holds one tensor. Moving it leaves the tensor valid.
class Buffer {
 public:
  Buffer() = default;
  /// `owner` releases the memory when it is destroyed.
  Buffer(void* address, Index size, Type type, std::shared_ptr<void> owner)
      : block_(std::make_unique<Block>()),
        tensor_{block_.get(), 0, size, type},
        owner_(std::move(owner)) {
    *block_ = {static_cast<std::byte*>(address), tensor_.bytes()};
  }

  const Tensor& tensor() const { return tensor_; }

 private:
  std::unique_ptr<Block> block_;
  Tensor tensor_;
  std::shared_ptr<void> owner_;
};

}  // namespace covey
