#pragma once

#include <cstdint>
#include <cstring>

#include "base/image_shape.hpp"
#include "kernels/tensor.hpp"

/// Covey's own GPU kernels. Each is a struct of operands whose call operator is the work of one
/// thread, from 0 to `threads()`. No thread reads what another writes, so results do not depend on
/// timing, and a plain loop on the host computes the same. An operation that is just one of
/// them has a `work_for` beside it, and needs nothing else.
namespace covey::cuda::device {

inline constexpr int kBlockSize = 256;

/// The exception: a kernel of `blocks()` blocks, whose threads first all `share` something with
/// their block, and then `finish` from what was shared.
template <class Work>
concept InBlocks = requires { typename Work::Shared; };

COVEY_PORTABLE inline float from_bits(std::uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// Rounds to the nearest, ties to even.
COVEY_PORTABLE inline std::uint16_t to_bf16(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  // A GPU's NaN has every bit but the sign set, and rounding would carry it to -0.
  if ((bits & 0x7fffffffU) > 0x7f800000U) return 0x7fc0;
  return static_cast<std::uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/// The kernels that memory bounds move this many consecutive values in one access.
inline constexpr int kLanes = 4;

template <class T, int kCount = kLanes>
struct alignas(kCount * sizeof(T)) Pack {
  T lanes[kCount];

  COVEY_PORTABLE T& operator[](int lane) { return lanes[lane]; }
  COVEY_PORTABLE T operator[](int lane) const { return lanes[lane]; }
};

/// A pack as it came from memory. A lane becomes a float only when it is read, so a thread can ask
/// for several packs before it waits for the first.
struct Loaded {
  Pack<std::uint32_t> words{};
  bool narrow = false;

  COVEY_PORTABLE float operator[](int lane) const {
    return from_bits(narrow ? words[lane / 2] >> (lane % 2 * 16) << 16 : words[lane]);
  }
};

/// A tensor of f32 or bf16, read and written as floats. All threads take the same branch on its
/// type, which costs little beside the access and spares a copy of each kernel for each type.
class Values {
 public:
  Values() = default;
  Values(const Tensor& tensor)
      : data_(tensor.data<void>()),
        size_(tensor.size),
        narrow_(tensor.type == Type::bf16),
        aligned_(reinterpret_cast<std::uintptr_t>(data_) % (kLanes * size_of(tensor.type)) == 0) {}

  COVEY_PORTABLE explicit operator bool() const { return data_ != nullptr; }
  COVEY_PORTABLE Index size() const { return size_; }
  COVEY_PORTABLE bool is_narrow() const { return narrow_; }
  COVEY_PORTABLE Index packs() const { return divide_up(size_, kLanes); }

  COVEY_PORTABLE float operator[](Index i) const { return from_bits(bits(i)); }

  COVEY_PORTABLE void set(Index i, float value) const {
    if (narrow_) {
      as<std::uint16_t>()[i] = to_bf16(value);
    } else {
      as<float>()[i] = value;
    }
  }

  /// The values from `pack * kLanes` on. Those beyond the end, or of an absent tensor, are zero.
  COVEY_PORTABLE Loaded load(Index pack) const {
    if (whole(pack)) {
      if (!narrow_) return {as<Pack<std::uint32_t>>()[pack]};
      const auto pairs = as<Pack<std::uint32_t, 2>>()[pack];
      return {{pairs[0], pairs[1]}, true};
    }
    Loaded values;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (pack * kLanes + lane < size_) values.words[lane] = bits(pack * kLanes + lane);
    }
    return values;
  }

  COVEY_PORTABLE void store(Index pack, const Pack<float>& values) const {
    if (!whole(pack)) {
      for (int lane = 0; lane < kLanes; ++lane) {
        if (pack * kLanes + lane < size_) set(pack * kLanes + lane, values[lane]);
      }
    } else if (narrow_) {
      Pack<std::uint16_t> halves{};
      for (int lane = 0; lane < kLanes; ++lane) halves[lane] = to_bf16(values[lane]);
      as<Pack<std::uint16_t>>()[pack] = halves;
    } else {
      as<Pack<float>>()[pack] = values;
    }
  }

 private:
  template <class T>
  COVEY_PORTABLE T* as() const {
    return static_cast<T*>(data_);
  }
  COVEY_PORTABLE std::uint32_t bits(Index i) const {
    return narrow_ ? std::uint32_t{as<std::uint16_t>()[i]} << 16 : as<std::uint32_t>()[i];
  }
  COVEY_PORTABLE bool whole(Index pack) const { return aligned_ && (pack + 1) * kLanes <= size_; }

  void* data_ = nullptr;
  Index size_ = 0;
  bool narrow_ = false;
  bool aligned_ = false;
};

/// The channel of each lane of a pack, for the price of one division.
COVEY_PORTABLE inline Pack<int> channels_of(Index pack, Index channels) {
  Pack<int> channel{};
  channel[0] = static_cast<int>(pack * kLanes % channels);
  for (int lane = 1; lane < kLanes; ++lane) {
    channel[lane] = channel[lane - 1] + 1 == channels ? 0 : channel[lane - 1] + 1;
  }
  return channel;
}

/// Where an element lies in a batch of images.
struct Place {
  Index sample = 0, row = 0, column = 0, channel = 0, slice = 0;

  COVEY_PORTABLE static Place of(Index i, const ImageShape& shape) {
    const Index pixel = i / shape.channels;
    const Index line = pixel / shape.width;
    const Index plane = line / shape.height;
    const Index sample = shape.depth == 1 ? plane : plane / shape.depth;  // a division is slow
    return {sample, line % shape.height, pixel % shape.width, i % shape.channels,
            plane - sample * shape.depth};
  }

  COVEY_PORTABLE bool inside(const ImageShape& shape) const {
    return row >= 0 && row < shape.height && column >= 0 && column < shape.width && slice >= 0 &&
           slice < shape.depth;
  }
  COVEY_PORTABLE Index in(const ImageShape& shape) const {
    const Index line = (sample * shape.depth + slice) * shape.height + row;
    return (line * shape.width + column) * shape.channels + channel;
  }
};

}  // namespace covey::cuda::device
