#include "base/property.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

const Property* Property::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Property::key);
  return kind != Kind::table || found == items.end() ? nullptr : &*found;
}

void Property::allow_only(const std::vector<std::string_view>& names) const {
  if (kind != Kind::table) reject(fmt::format("{} must be a table", key));
  for (const Property& item : items) {
    if (std::ranges::find(names, item.key) != names.end()) continue;
    item.reject(fmt::format("unknown key '{}'{}", item.key, suggestion(item.key, names)));
  }
}

const std::string& Property::text() const {
  if (kind != Kind::text) reject(fmt::format("{} must be text in quotes", key));
  return spelling;
}

Index Property::integer(Index least, Index most) const {
  const Index value = kind == Kind::integer ? std::stoll(spelling) : 0;
  if (kind != Kind::integer || value < least || value > most) {
    reject(fmt::format("{} must be a whole number from {} to {}{}", key, least, most,
                       kind == Kind::integer ? ", not " + spelling : ""));
  }
  return value;
}

double Property::real() const {
  double value = NAN;
  if (kind == Kind::integer || kind == Kind::real) {
    std::from_chars(spelling.data(), spelling.data() + spelling.size(), value);
  }
  if (!std::isfinite(value)) reject(fmt::format("{} must be a number", key));
  return value;
}

bool Property::boolean() const {
  if (kind != Kind::boolean) reject(fmt::format("{} must be true or false", key));
  return spelling == "true";
}

std::size_t Property::choice(std::span<const std::string_view> names) const {
  const std::string& word = text();
  try {
    return choose(word, names, key);
  } catch (const Error& error) {
    reject(error.what());
  }
}

std::vector<Property> Property::list() const {
  return kind == Kind::array ? items : std::vector{*this};
}

void Property::reject(const std::string& problem) const { refuse("{}: {}", place, problem); }

}  // namespace covey
