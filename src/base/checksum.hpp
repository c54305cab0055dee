#pragma once

#include <zlib.h>

#include <cstdint>
#include <span>

namespace covey {

/// A running CRC-32.
class Checksum {
 public:
  template <class T>
  void add(std::span<const T> values) {
    if (values.empty()) return;  // zlib takes a null pointer to mean "start again"
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(values.data()), values.size_bytes());
  }
  std::uint32_t value() const { return static_cast<std::uint32_t>(crc_); }

 private:
  uLong crc_ = 0;
};

}  // namespace covey
