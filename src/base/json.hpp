#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/index.hpp"

namespace covey {

/// A JSON value. It keeps the JSON library's large header out of every file that reports.
class Json {
 public:
  Json();  ///< null
  Json(double number);
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  template <std::integral T>
  Json(T number) : Json(integer(static_cast<Index>(number))) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json boolean(bool value);
  static Json array(const std::vector<Json>& items);
  static Json object(std::initializer_list<std::pair<std::string, Json>> members);
  /// Null if `text` is not JSON.
  static Json parse(std::string_view text);
  /// The same for a text that another program wrote, after `check_json_limits`.
  static Json parse_foreign(std::string_view text, std::string_view what);

  /// Nothing unless this is an object with such a value under `key`.
  std::optional<Index> integer_at(const std::string& key) const;
  std::optional<std::string> text_at(const std::string& key) const;
  /// Null unless this is an object with that member, or an array with that item.
  Json at(const std::string& key) const;
  Json at(std::size_t index) const;
  /// Nothing unless this is a number.
  std::optional<double> number() const;
  /// Nothing unless this is a string.
  std::optional<std::string> string() const;
  /// None unless this is an array.
  std::vector<Json> items() const;

  /// This object, with the members of the object `more` added or replaced.
  Json with(const Json& more) const;

  /// On one line.
  std::string text() const;

 private:
  explicit Json(nlohmann::ordered_json&& value);
  static Json integer(Index number);

  std::shared_ptr<const nlohmann::ordered_json> value_;
};

/// Refuses a text, by the name `what`, that would overflow the stack or take too long to parse.
void check_json_limits(std::string_view text, std::string_view what);

}  // namespace covey
