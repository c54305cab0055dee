#pragma once

#include <vector>

#include "base/property.hpp"

namespace covey {

/// Each scaled input becomes (input - mean) / deviation, with the numbers of its channel.
struct Normalization {
  std::vector<double> mean, deviation;

  /// The factors and then the offsets that do it to values which are yet to be divided.
  std::vector<double> scaling(double divisor = 1) const;
  bool operator==(const Normalization&) const = default;
};

/// From the `mean` and `std` among an input's attributes. One number stands for all channels.
Normalization read_normalization(const Property& attributes, Index channels);

/// Why `count` numbers do not suit the channels, to follow their name. Empty if they do.
std::string channel_misfit(std::size_t count, Index channels);

}  // namespace covey
