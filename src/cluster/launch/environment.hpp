#pragma once

#include <climits>
#include <cstdlib>
#include <optional>

/// The variables through which launchers and users speak.
namespace covey {

inline bool has_variable(const char* name) { return std::getenv(name) != nullptr; }

/// The whole number that the variable begins with, if that is at least `least`.
inline std::optional<int> number_variable(const char* name, int least = 1) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  if (end == text || value < least || value > INT_MAX) return std::nullopt;
  return static_cast<int>(value);
}

}  // namespace covey
