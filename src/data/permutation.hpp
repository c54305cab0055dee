#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "base/index.hpp"
#include "base/random.hpp"

namespace covey {

/// A random order of 0 to size - 1 that needs no table, so that a rank computes only its own
/// samples: a Feistel network, applied again until it lands in range.
class Permutation {
 public:
  Permutation(Index size, const Random& random)
      : size_(size),
        half_bits_(std::max(2, (static_cast<int>(std::bit_width(size_ - 1)) + 1) / 2)),
        random_(random) {}

  Index operator()(Index i) const {
    std::uint64_t value = i;
    do {
      value = scramble(value);
    } while (value >= size_);
    return static_cast<Index>(value);
  }

 private:
  std::uint64_t scramble(std::uint64_t value) const {
    constexpr std::uint64_t kRounds = 8;
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    std::uint64_t left = value >> half_bits_;
    std::uint64_t right = value & mask;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      left = std::exchange(right, (left + random_.bits(right * kRounds + round)) & mask);
    }
    return left << half_bits_ | right;
  }

  std::uint64_t size_;
  int half_bits_;
  Random random_;
};

}  // namespace covey
