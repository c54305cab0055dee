#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace covey {

/// The parts of a step.
enum class Stage : std::uint8_t {
  batch,
  forward,
  backward_data,
  backward_weights,
  exchange,
  update
};
inline constexpr std::array<std::string_view, 6> kStageNames{
    "batch", "forward", "backward_data", "backward_weights", "exchange", "update"};

/// What a kernel is doing, and for which layer, if for any.
struct Activity {
  std::string layer;
  Stage stage = Stage::forward;

  auto operator<=>(const Activity&) const = default;
};

/// Where one rank's time goes.
class Timeline {
 public:
  /// Times are those of steady_seconds().
  void record(const Activity& activity, double begin, double end) {
    totals_[activity] += end - begin;
  }

  const std::map<Activity, double>& totals() const { return totals_; }

 private:
  std::map<Activity, double> totals_;
};

}  // namespace covey
