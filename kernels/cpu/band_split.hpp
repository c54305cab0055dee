#pragma once

#include <algorithm>

#include "kernels/cpu/context.hpp"

namespace covey::cpu {

/// How threads share a gradient of weights that is cut into bands, whose sums fit the cache. They
/// take a band each, and split a band's samples into parts only if the bands are fewer than they.
/// So no thread has more than one band's sums, however large the layer.
struct BandSplit {
  BandSplit(int available, Index of_bands, Index most_parts)
      : bands(of_bands),
        at_once(static_cast<int>(std::min<Index>(available, bands))),
        parts(static_cast<int>(std::min<Index>(available / at_once, most_parts))) {}

  int threads() const { return at_once * parts; }

  /// For each part of each band, calls `add_up(band, part, thread)`, and when the band's other
  /// parts have done so too, `write(band, part, the thread of its first part)`.
  template <class AddUp, class Write>
  void run(const Context& context, const AddUp& add_up, const Write& write) const {
    for (Index first = 0; first < bands; first += at_once) {
      const int busy = static_cast<int>(std::min<Index>(at_once, bands - first)) * parts;
      context.parallel(busy, busy, [&](Range, int thread) {
        add_up(first + thread / parts, thread % parts, thread);
      });
      context.parallel(busy, busy, [&](Range, int thread) {
        write(first + thread / parts, thread % parts, thread - thread % parts);
      });
    }
  }

  Index bands;
  int at_once, parts;
};

}  // namespace covey::cpu
