#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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
  /// Keeps the first `most_events`, and the totals of all.
  explicit Timeline(std::size_t most_events) : most_events_(most_events) {
    events_.reserve(most_events);
  }

  /// Times are those of steady_seconds().
  void record(const Activity& activity, double begin, double end);
  bool is_full() const { return events_.size() == most_events_; }

  const std::map<Activity, double>& totals() const { return totals_; }

  /// The events in Chrome's trace format, with commas between them and time counted from `origin`.
  std::string trace_events(int rank, const std::string& host, double origin) const;

 private:
  struct Event {
    const Activity* activity;
    double begin, end;
  };

  std::size_t most_events_;
  std::map<Activity, double> totals_;
  std::vector<Event> events_;
};

}  // namespace covey
