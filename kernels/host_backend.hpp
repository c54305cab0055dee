#pragma once

#include <cstring>

#include "base/mapping.hpp"
#include "kernels/backend.hpp"

namespace covey {

/// A buffer over mapped memory.
inline Buffer buffer_of(const Mapping& memory, Type type) {
  const auto size = static_cast<Index>(memory.bytes().size() / size_of(type));
  return {memory.bytes().data(), size, type, std::make_shared<Mapping>(memory)};
}

/// The memory half of a backend that computes on the calling thread, in the host's memory.
class HostBackend : public Backend {
 public:
  Buffer allocate(Index size, Type type) override {
    return buffer_of(Mapping::anonymous(static_cast<std::size_t>(size) * size_of(type)), type);
  }
  Buffer allocate_staging(Index size, Type type) override { return allocate(size, type); }

  std::optional<Buffer> keep(std::span<const std::byte> data, Type type,
                             std::size_t /*reserve*/) override {
    return Buffer(const_cast<std::byte*>(data.data()),
                  static_cast<Index>(data.size() / size_of(type)), type, nullptr);
  }

  void copy(const Tensor& from, const Tensor& to) override {
    if (from.size > 0) std::memcpy(to.data<std::byte>(), from.data<std::byte>(), from.bytes());
  }
  Fence fence() override { return {}; }
  void wait(Fence /*fence*/) override {}
};

}  // namespace covey
