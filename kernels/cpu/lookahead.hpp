#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/index.hpp"

namespace covey::cpu {

/// Asks for the memory of a kernel's next step a few lines at a time, so that it arrives during the
/// arithmetic of this one. Inner loops call `advance` every hundred cycles or so.
class Lookahead {
 public:
  /// Forgets what is left. What is added next is spread over as many calls as the last step made.
  void begin_step() {
    calls_expected_ = calls_ > 0 ? calls_ : kUsualCalls;
    stretches_.clear();
    calls_ = lines_ = pace_ = due_ = 0;
    next_ = 0;
    present_ = {};
  }
  /// The same where nothing is known of the steps to come.
  void begin_kernel() {
    calls_ = 0;
    begin_step();
  }

  /// So many rows of `bytes`, which begin `pitch` bytes apart.
  void add(const void* first, Index rows, Index bytes, Index pitch) {
    if (bytes + 2 * kLineBytes > pitch && pitch >= bytes) {
      bytes += (rows - 1) * pitch;
      rows = 1;
    }
    const auto begin = reinterpret_cast<std::uintptr_t>(first);
    const Index lines = divide_up(static_cast<Index>(begin % kLineBytes) + bytes, kLineBytes);
    stretches_.push_back({static_cast<const std::byte*>(first), lines, 0, rows, pitch});
    lines_ += rows * lines;
    pace_ = std::min(kOne * kMostAtOnce, kOne * lines_ / calls_expected_ + 1);
  }

  [[gnu::always_inline]] void advance() {
    ++calls_;
    due_ += pace_;
    for (Index wanted = due_ / kOne; wanted > 0;) {
      if (present_.done == present_.lines && !take_next_row()) break;
      const Index count = std::min(wanted, present_.lines - present_.done);
      const std::byte* line = present_.row + present_.done * kLineBytes;
      // Into the second-level cache, where it pushes out nothing that is in use.
      for (Index i = 0; i < count; ++i) __builtin_prefetch(line + i * kLineBytes, 0, 2);
      present_.done += count;
      wanted -= count;
    }
    due_ &= kOne - 1;
  }

 private:
  static constexpr Index kLineBytes = 64, kUsualCalls = 256, kMostAtOnce = 32;
  static constexpr Index kOne = 256;  ///< a line, in the units of the pace

  struct Stretch {
    const std::byte* row = nullptr;
    Index lines = 0, done = 0, rows = 0, pitch = 0;
  };

  [[gnu::always_inline]] bool take_next_row() {
    if (present_.rows > 1) {
      --present_.rows;
      present_.row += present_.pitch;
      present_.done = 0;
    } else if (next_ < stretches_.size()) {
      present_ = stretches_[next_++];
    } else {
      pace_ = 0;
    }
    return pace_ > 0;
  }

  std::vector<Stretch> stretches_;  ///< it grows only in a run's first step
  std::size_t next_ = 0;
  Stretch present_;
  Index lines_ = 0, calls_ = 0, calls_expected_ = kUsualCalls, pace_ = 0, due_ = 0;
};

}  // namespace covey::cpu
