#pragma once

#include <cstdint>

#include "base/portable.hpp"

namespace covey {

/// What random numbers are for. Each purpose has a stream of its own. The values shape results.
enum class Purpose : std::uint8_t { weights = 1, order, augmentation, dropout, holdout, noise };

/// A counter-based generator (SplitMix64): number `i` of a stream is a pure function of the seed,
/// the path to the stream and `i`, so any rank or thread can compute any of them alone.
class Random {
 public:
  COVEY_PORTABLE constexpr Random(std::uint64_t seed, Purpose purpose)
      : key_(mix(mix(seed) + kGamma * static_cast<std::uint64_t>(purpose))) {}

  /// An independent stream, such as that of one layer or one sample.
  COVEY_PORTABLE constexpr Random branch(std::uint64_t index) const {
    Random child = *this;
    child.key_ = mix(~bits(index));
    return child;
  }

  COVEY_PORTABLE constexpr std::uint64_t bits(std::uint64_t i) const {
    return mix(key_ + kGamma * (i + 1));
  }

  /// Uniform in [0, 1).
  COVEY_PORTABLE constexpr double uniform(std::uint64_t i) const {
    return static_cast<double>(static_cast<std::int64_t>(bits(i) >> 11)) * 0x1p-53;
  }

  /// Uniform among 0 to `bound` - 1.
  COVEY_PORTABLE constexpr std::int64_t below(std::uint64_t i, std::int64_t bound) const {
    return static_cast<std::int64_t>(bits(i) % static_cast<std::uint64_t>(bound));
  }

 private:
  static constexpr std::uint64_t kGamma = 0x9e3779b97f4a7c15;

  COVEY_PORTABLE static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_;
};

}  // namespace covey
