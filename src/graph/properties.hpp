#pragma once

#include <fmt/format.h>

#include <concepts>
#include <ranges>
#include <string>

#include "base/property.hpp"

/// Attributes that a program gives, rather than a file.
namespace covey {

template <class Value>
Property property(const std::string& key, const Value& value, const std::string& place = "") {
  using Kind = Property::Kind;
  if constexpr (std::convertible_to<Value, std::string_view>) {
    return {Kind::text, key, place, std::string(value)};
  } else if constexpr (std::ranges::range<Value>) {
    Property list{Kind::array, key, place};
    for (const auto& item : value) list.items.push_back(property(key, item, place));
    return list;
  } else {
    const Kind kind = std::same_as<Value, bool> ? Kind::boolean
                      : std::integral<Value>    ? Kind::integer
                                                : Kind::real;
    return {kind, key, place, fmt::format("{}", value)};
  }
}

/// Adds an item to a table, in place of any of that key.
inline void set_item(Property& table, Property item) {
  std::erase_if(table.items, [&](const Property& old) { return old.key == item.key; });
  table.items.push_back(std::move(item));
}

/// Has `value` and all within it name another place in messages.
inline void relocate(Property& value, const std::string& place) {
  value.place = place;
  for (Property& item : value.items) relocate(item, place);
}

}  // namespace covey
