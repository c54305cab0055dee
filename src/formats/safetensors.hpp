#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "base/arrays.hpp"

namespace covey {

using Metadata = std::map<std::string, std::string>;

/// The contents of a safetensors file.
struct Safetensors {
  static constexpr std::size_t kMaxHeaderBytes = std::size_t{32} << 20;
  static constexpr std::size_t kMaxValues = std::size_t{1} << 31;  ///< in all tensors together
  static constexpr std::size_t kMaxAxes = 8;

  NamedArrays arrays;
  Metadata metadata;
};

/// Whether `bytes` begin as a safetensors file does.
bool looks_like_safetensors(std::span<const std::byte> bytes);

/// Turns F16, BF16, F32, F64 and I64 tensors into float32. Refuses, naming `source`, any other type
/// and any header that the bytes do not bear out, before it allocates a tensor.
Safetensors decode_safetensors(std::span<const std::byte> bytes, const std::string& source);

Safetensors read_safetensors(const std::string& path);

std::string encode_safetensors(const NamedArrays& arrays, const Metadata& metadata);

}  // namespace covey
