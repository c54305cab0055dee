#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/index.hpp"

namespace covey {

/// A value in a TOML file. Its accessors refuse a wrong type with the file, the line and the key.
/// It keeps the parser's large header out of every file that reads TOML.
struct Toml {
  enum class Kind : std::uint8_t { text, integer, real, boolean, array, table, other };

  static constexpr std::size_t kMaxBytes = 1 << 20;
  static constexpr int kMaxDepth = 16;

  /// `source` names the text in messages.
  static Toml parse(std::string_view text, const std::string& source);
  static Toml read(const std::string& path);
  /// `text` as a TOML string.
  static std::string quoted(const std::string& text);
  /// The valid TOML `text`, written anew with `numbers` as the `key` of its `table`.
  static std::string with_numbers(std::string_view text, std::string_view table,
                                  std::string_view key, const std::vector<double>& numbers);

  Kind kind = Kind::table;
  std::string key;          ///< its own, or that of the array that holds it
  std::string place;        ///< "file, line 3"
  std::string spelling;     ///< of a text, number or boolean
  std::vector<Toml> items;  ///< of an array, or of a table in the order of the file

  /// Null if this table has no such key.
  const Toml* find(std::string_view name) const;
  /// Refuses anything but a table with no other keys than these.
  void allow_only(const std::vector<std::string_view>& names) const;

  const std::string& text() const;
  Index integer(Index least, Index most) const;
  double real() const;
  bool boolean() const;
  /// The index of this text in `names`, in any letter case.
  std::size_t choice(const std::vector<std::string_view>& names) const;
  /// The items of an array, or else this value alone.
  std::vector<Toml> list() const;

  [[noreturn]] void reject(const std::string& problem) const;
};

}  // namespace covey
