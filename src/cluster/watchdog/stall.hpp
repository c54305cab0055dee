#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "cluster/watchdog/watchdog.hpp"

/// The watchdog's judgement, apart from its threads and messages.
namespace covey {

/// What a rank says about its main thread.
struct Vitals {
  Phase phase = Phase::starting;
  std::int64_t step = 0;
  bool waiting = false;
  double still = 0;       ///< seconds in the present wait, or else without using the processor
  int crash = 0;          ///< the fatal signal that it is holding back, if any
  double suspicious = 0;  ///< seconds since that, or since MPI failed
  int stop_signal = 0;
  bool is_output_full = false;
};

/// What is known of a rank.
struct Sighting {
  int rank = 0;
  std::string host;
  Vitals vitals;
  double silent = 0;  ///< seconds since `vitals` came
};

/// "training at step 12", or "loading".
std::string phase_text(const Vitals& vitals);

/// Each of these gives the message to end the job with, if its trouble has lasted `limit` seconds.
/// The first of `ranks` is the one that judges.
///
/// Ranks that send no heartbeat:
std::optional<std::string> find_missing(std::span<const Sighting> ranks, double limit);
/// Ranks that crashed:
std::optional<std::string> find_crashed(std::span<const Sighting> ranks, double limit);
/// Ranks that neither wait nor work. Unless their output is full, they may be waiting for a file
/// system to fail over, and get at least half an hour:
std::optional<std::string> find_frozen(std::span<const Sighting> ranks, double limit);
/// All of the ranks waiting:
std::optional<std::string> find_deadlock(std::span<const Sighting> ranks, double limit);

}  // namespace covey
