#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/index.hpp"

namespace covey {

/// A named value that knows where it was written, in a file of any format or in a call. Its
/// accessors refuse a wrong type with that place and the key.
struct Property {
  enum class Kind : std::uint8_t { text, integer, real, boolean, array, table, other };

  Kind kind = Kind::table;
  std::string key;              ///< its own, or that of the array that holds it
  std::string place;            ///< "file, line 3"
  std::string spelling;         ///< of a text, number or boolean
  std::vector<Property> items;  ///< of an array, or of a table in the order of the file

  /// Null if this table has no such key.
  const Property* find(std::string_view name) const;
  /// Refuses anything but a table with no other keys than these.
  void allow_only(const std::vector<std::string_view>& names) const;

  const std::string& text() const;
  Index integer(Index least, Index most) const;
  double real() const;
  bool boolean() const;
  /// The index of this text in `names`, in any letter case.
  std::size_t choice(std::span<const std::string_view> names) const;
  /// The items of an array, or else this value alone.
  std::vector<Property> list() const;

  [[noreturn]] void reject(const std::string& problem) const;
};

}  // namespace covey
