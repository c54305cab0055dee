#pragma once

#include <cmath>
#include <span>

namespace covey {

struct Spread {
  double mean = 0;
  double deviation = 0;  ///< of a sample: it divides by one less than the count
};

inline Spread spread_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  double mean = 0, squares = 0;
  for (const double value : values) mean += value / count;
  for (const double value : values) squares += std::pow(value - mean, 2);
  return {mean, std::sqrt(squares / (count - 1))};
}

}  // namespace covey
