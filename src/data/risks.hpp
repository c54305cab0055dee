#pragma once

#include <array>

#include "base/options.hpp"

namespace covey {

/// What is most likely a mistake that would spoil the result, but may be meant. Each has an option
/// --accept-NAME.
enum class Risk : std::uint8_t {
  blanks,
  scales,
  labels,
  layout,
  seen,
  test,
  fixed_targets,
  untrained
};

/// Those that the user has confirmed.
class Accepted {
 public:
  /// Refuses with the `finding`, unless its risk is accepted. Returns it, to be a warning.
  std::string confirmed(Risk risk, const std::string& finding) const;
  bool has(Risk risk) const { return has_all_ || given_.at(static_cast<std::size_t>(risk)); }

  void add(Risk risk) { given_.at(static_cast<std::size_t>(risk)) = true; }
  /// For a run that has begun, and so is past these questions.
  void add_all() { has_all_ = true; }
  bool has_all() const { return has_all_; }

  Options options_for(std::initializer_list<Risk> risks);

 private:
  std::array<bool, static_cast<std::size_t>(Risk::untrained) + 1> given_{};
  bool has_all_ = false;
};

}  // namespace covey
