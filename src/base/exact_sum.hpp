#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace covey {

/// A sum whose value does not depend on the order of its terms, nor on how ranks share them. It is
/// a fixed-point number, whose digits are doubles that hold whole numbers with room to spare. So
/// sums are joined by adding their digits. Terms count from 2^-320 to 2^320, and up to 2^33 of
/// them.
class ExactSum {
 public:
  void operator+=(double term) {
    if (!(std::abs(term) < unit_of(kDigits))) {
      digits_.back() += term * INFINITY;
      return;
    }
    int exponent = 0;
    std::frexp(term, &exponent);
    for (int i = std::min((exponent - kLeast) / kBits, kDigits - 1); i >= 0 && term != 0; --i) {
      const double digit = std::trunc(term / unit_of(i));
      digits_[i] += digit;
      term -= digit * unit_of(i);
    }
  }

  double value() const {
    double sum = 0;
    for (int i = kDigits - 1; i >= 0; --i) sum += digits_[i] * unit_of(i);
    return sum;
  }

  /// The digits of all of these, end to end, for Group::sum.
  static std::span<double> digits_of(std::span<ExactSum> sums) {
    return {reinterpret_cast<double*>(sums.data()), sums.size() * kDigits};
  }

 private:
  static constexpr int kBits = 20, kDigits = 32, kLeast = -320;

  static double unit_of(int digit) { return std::ldexp(1.0, kLeast + kBits * digit); }

  std::array<double, kDigits> digits_{};
};

}  // namespace covey
