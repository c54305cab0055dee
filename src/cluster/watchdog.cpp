#include "cluster/watchdog.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>
#include <utility>

#include "base/stopwatch.hpp"
#include "cluster/abort.hpp"
#include "cluster/heartbeat.hpp"
#include "cluster/signals.hpp"
#include "cluster/stall.hpp"

namespace covey {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::chrono::duration<double> kTick(0.1);

// The main thread writes these and the watchdog reads them.
std::atomic<Phase> current_phase = Phase::starting;
std::atomic<std::int64_t> current_step = 0;
std::atomic<int> open_waits = 0;
std::atomic<std::uint64_t> moves = 0;
std::atomic<double> stall_timeout = kDefaultStallTimeout;

void count_move() { moves.store(moves.load(kRelaxed) + 1, kRelaxed); }

/// Follows the thread that made it.
class Pulse {
 public:
  Pulse() { pthread_getcpuclockid(pthread_self(), &clock_); }

  /// Its vitals, `seconds` after they were last taken.
  Vitals take(double seconds) {
    timespec used{};
    clock_gettime(clock_, &used);
    const std::pair used_now(used.tv_sec, used.tv_nsec);
    const std::uint64_t moves_now = moves;
    const bool worked = std::exchange(used_, used_now) != used_now;
    const bool moved = std::exchange(moves_, moves_now) != moves_now;
    const bool waiting = open_waits > 0;
    still_ = moved || (worked && !waiting) ? 0 : still_ + seconds;
    return {.phase = current_phase, .step = current_step, .waiting = waiting, .still = still_};
  }

 private:
  clockid_t clock_{};
  std::pair<std::time_t, long> used_;
  std::uint64_t moves_ = 0;
  double still_ = 0;
};

}  // namespace

void enter_phase(Phase phase, std::int64_t step) {
  current_phase.store(phase, kRelaxed);
  current_step.store(step, kRelaxed);
  count_move();
}

std::string current_phase_text() { return phase_text({current_phase, current_step}); }

void set_stall_timeout(double seconds) { stall_timeout = seconds > 0 ? seconds : INFINITY; }

Waiting::Waiting() {
  count_move();
  open_waits.fetch_add(1, kRelaxed);
}

Waiting::~Waiting() {
  count_move();
  open_waits.fetch_sub(1, kRelaxed);
}

class Watchdog::Watch {
 public:
  explicit Watch(int rank) : self_{.rank = rank, .host = host_name()} {}

  void connect(const Group& world) {
    Heartbeat heartbeat(world);
    const std::scoped_lock lock(mutex_);
    self_.rank = world.rank();
    heartbeat_ = std::move(heartbeat);
  }

  Heartbeat disconnect() {
    const std::scoped_lock lock(mutex_);
    return *std::exchange(heartbeat_, std::nullopt);
  }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::condition_variable_any alarm;
    Stopwatch clock;
    while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
      // Time in which this process was suspended does not count: the others probably were too.
      observe(std::min(clock.lap(), 2 * kTick.count()));
      if (const auto trouble = judge()) abort_job(Status::failure, *trouble);
    }
  }

  void observe(double seconds) {
    self_.vitals = pulse_.take(seconds);
    since_beat_ += seconds;
    if (heartbeat_ && since_beat_ >= std::min(1.0, stall_timeout / 20)) {
      heartbeat_->beat(self_.vitals, std::exchange(since_beat_, 0));
    }
  }

  std::optional<std::string> judge() const {
    // The last fifth of the timeout is for ending the job. Higher ranks wait longer, so that the
    // lowest one left speaks and ends the others.
    const double turn = self_.rank > 0 ? 1.5 * std::log2(self_.rank) : 0;
    const double limit = 0.8 * stall_timeout + turn;
    std::vector<Sighting> ranks{self_};
    if (heartbeat_) {
      // `srun -K` answers a death with TERM, and with KILL half a minute later: speak before that.
      const double silence = stop_signal_caught() ? std::min(limit, 10 + turn) : limit;
      if (auto trouble = find_missing(heartbeat_->peers(), silence)) return trouble;
      if (self_.rank != 0) return std::nullopt;
      ranks.insert(ranks.end(), heartbeat_->peers().begin(), heartbeat_->peers().end());
    }
    if (auto trouble = find_frozen(ranks, limit)) return trouble;
    return find_deadlock(ranks, limit);
  }

  std::mutex mutex_;
  Pulse pulse_;
  Sighting self_;
  std::optional<Heartbeat> heartbeat_;
  double since_beat_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

Watchdog::Watchdog(int rank) : watch_(std::make_unique<Watch>(rank)) {}

Watchdog::~Watchdog() = default;

void Watchdog::connect(const Group& world) { watch_->connect(world); }

void Watchdog::disconnect() {
  const Waiting waiting;
  watch_->disconnect().close();
}

}  // namespace covey
