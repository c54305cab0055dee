#pragma once

#include <limits>

#include "base/field.hpp"
#include "cluster/group.hpp"
#include "data/array_names.hpp"
#include "data/read_options.hpp"

namespace covey {

/// The least and the greatest of some values.
struct ValueRange {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  explicit operator bool() const { return least <= most; }
  void add(const ValueRange& more) {
    *this = {std::min(least, more.least), std::max(most, more.most)};
  }
  ValueRange over(double divisor) const { return {least / divisor, most / divisor}; }
  double magnitude() const { return std::max(-least, most); }
  /// Of the values of all ranks. Collective.
  ValueRange over_ranks(const Group& group) const { return {-group.max(-least), group.max(most)}; }
  /// "0 to 255"
  std::string text() const;
};

/// Of a field with only that row. It is even if all its pixels are the same, and else odd.
std::uint32_t checksum_of_row(const Field& one);

/// What a look at the stored values of some samples has found.
struct Review {
  static constexpr Index kNone = std::numeric_limits<std::int32_t>::max();

  ValueRange range;
  ValueRange bulk;  ///< without the few that lie furthest out, such as hot pixels
  Index seen = 0;
  Index blank = 0;                                      ///< those whose pixels are all the same
  Index first_infinite = kNone, first_missing = kNone;  ///< of the samples; a missing value is NaN
  /// Of each row, if all were seen.
  std::shared_ptr<const std::vector<std::uint32_t>> checksums;
  bool is_recalled = false;  ///< from an earlier launch, which read the same files

  /// Looks at a field with only that sample.
  void add(const Field& one, Index sample);
  bool has_gaps() const { return first_missing != kNone; }
  /// Refuses infinity, and inputs with gaps.
  void check(const std::string& origin, Role role) const;

  /// How many of the rows of a field that is not in memory are looked at.
  enum class Reach : std::uint8_t { a_few, all_floats, all };
  /// Collective.
  static Review of(const Group& group, const Field& field, Reach reach,
                   const ReadingProgress& progress);

  /// A whole one as a list of numbers, and back.
  std::vector<double> numbers() const;
  static Review from_numbers(const std::vector<double>& numbers);
};

/// The step between the rows of a field that stand for all of them: 1, unless it is not in memory.
Index sampling_step(const Field& field);

}  // namespace covey
