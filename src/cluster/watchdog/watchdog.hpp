#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cluster/group.hpp"

namespace covey {

/// What a rank is doing, for messages. `program` is the code of someone who uses the C++ API.
enum class Phase { starting, loading, training, evaluating, saving, program };

/// Tells the watchdog that this rank has got somewhere. It costs three stores.
void enter_phase(Phase phase, std::int64_t step);

/// The last enter_phase() in words: "training at step 12", or "loading".
std::string current_phase_text();

constexpr double kDefaultStallTimeout = 300;

/// How many seconds the job may linger once a rank has died or frozen: at least 1, or 0 for ever.
void set_stall_timeout(double seconds);
/// Those seconds, or infinity.
double stall_limit();

/// For a failure that the loss of another rank may have caused. Gives the watchdog a few seconds to
/// name that rank and end the job, and returns if it does not.
void suspect_lost_rank();

/// Whether connecting the watchdog failed, so that it can only see this rank freeze.
bool heartbeats_blocked();

/// While one exists, the main thread waits for other ranks or for a device, and the processor time
/// that it spends on polling is no sign of life.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

 private:
  double origin_;  ///< the time at its start, less the seconds waited until then
};

/// For how long this thread has been Waiting, in all.
double seconds_waited();

/// A thread that ends the job, with a message, when a rank dies or freezes or all ranks wait for
/// each other. It watches the world, however that is split into groups: the chief watches every
/// rank, and the others watch the chief.
class Watchdog {
 public:
  /// Watches the calling thread. `rank` decides who speaks first when several could.
  explicit Watchdog(int rank);
  ~Watchdog();

  /// Starts to trade heartbeats. A crash is reported too from now on. Collective.
  void connect(const Group& world);
  /// Stops trading them. A barrier must come first, since no other rank is watched after it.
  void disconnect();

 private:
  class Watch;
  std::unique_ptr<Watch> watch_;
};

}  // namespace covey
