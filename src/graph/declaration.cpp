#include "graph/declaration.hpp"

#include <fmt/format.h>

namespace covey {

const Property& Declaration::required(std::string_view key) const {
  const Property* value = find(key);
  if (value == nullptr) reject(fmt::format("needs '{}'", key));
  return *value;
}

double Declaration::real(std::string_view key, double fallback) const {
  const Property* value = find(key);
  return value != nullptr ? value->real() : fallback;
}

void Declaration::reject(const std::string& problem) const {
  attributes.reject(fmt::format("layer {} {}", layer, problem));
}

}  // namespace covey
