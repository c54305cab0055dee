#include "graph/batch_sides.hpp"

#include <algorithm>

namespace covey {

constexpr std::string_view kEnding = "_by_batch";

std::optional<Property> sides_for_batch(const Declaration& d, const std::string& key) {
  const Property* given = d.find(key);
  if (given == nullptr) return std::nullopt;
  Property sides = *given;
  const Property* axes = d.find(key + std::string(kEnding));
  for (const Property& axis : axes != nullptr ? axes->list() : std::vector<Property>()) {
    Property& side = sides.items[axis.integer(0, std::ssize(sides.items) - 1)];
    side.spelling = std::to_string(side.integer(1, kMaxValues) * d.batch);
  }
  return sides;
}

bool follow_batch(const Property& attributes) {
  return std::ranges::any_of(attributes.items,
                             [](const Property& item) { return item.key.ends_with(kEnding); });
}

}  // namespace covey
