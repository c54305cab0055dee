#include "cluster/watchdog/watchdog.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>
#include <thread>
#include <utility>

#include "base/stopwatch.hpp"
#include "cluster/abort.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/heartbeat.hpp"
#include "cluster/watchdog/stall.hpp"

namespace covey {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::chrono::duration<double> kTick(0.1);
/// The seconds of silence that are enough once there is another sign that a rank was lost. It is
/// well within the half minute between the TERM and the KILL with which `srun -K` answers a death.
constexpr int kTellingSilence = 8;

// The main thread writes these and the watchdog reads them.
std::atomic<Phase> current_phase = Phase::starting;
std::atomic<std::int64_t> current_step = 0;
std::atomic<int> open_waits = 0;
std::atomic<std::uint64_t> moves = 0;
std::atomic<double> stall_timeout = kDefaultStallTimeout;
std::atomic<bool> suspicious = false;
std::atomic<int> crash = 0;

thread_local double waited = 0;

std::atomic<bool> connected = false;
std::atomic<bool> blocked = false;

void count_move() { moves.store(moves.load(kRelaxed) + 1, kRelaxed); }

void await_verdict() {
  if (std::isinf(stall_timeout.load())) return;
  suspicious = true;
  const Waiting waiting;
  for (int second = 0; second < 2 * kTellingSilence; ++second) sleep(1);
}

// MPICH crashes when it sends to a rank that has died. If that crash went through, the survivors
// would all die without a word about the cause.
void hold_back_crash(int number) {
  crash = number;
  await_verdict();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

bool is_output_full() {
  std::array<pollfd, 2> streams{{{STDOUT_FILENO, POLLOUT}, {STDERR_FILENO, POLLOUT}}};
  return poll(streams.data(), streams.size(), 0) < std::ssize(streams);
}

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
    if (suspicious) suspicious_ += seconds;
    return {.phase = current_phase,
            .step = current_step,
            .waiting = waiting,
            .still = still_,
            .crash = crash,
            .suspicious = suspicious_,
            .stop_signal = stop_signal(),
            .is_output_full = is_output_full()};
  }

 private:
  clockid_t clock_{};
  std::pair<std::time_t, long> used_;
  std::uint64_t moves_ = 0;
  double still_ = 0;
  double suspicious_ = 0;
};

}  // namespace

void enter_phase(Phase phase, std::int64_t step) {
  current_phase.store(phase, kRelaxed);
  current_step.store(step, kRelaxed);
  count_move();
}

std::string current_phase_text() { return phase_text({current_phase, current_step}); }

double stall_limit() { return stall_timeout; }

void set_stall_timeout(double seconds) {
  stall_timeout = seconds > 0 ? std::max(seconds, 1.0) : INFINITY;
}

void suspect_lost_rank() {
  if (connected) await_verdict();
}

bool heartbeats_blocked() { return blocked; }

Waiting::Waiting() : origin_(steady_seconds() - waited) {
  count_move();
  open_waits.fetch_add(1, kRelaxed);
}

Waiting::~Waiting() {
  count_move();
  open_waits.fetch_sub(1, kRelaxed);
  waited = steady_seconds() - origin_;  // so that a wait within a wait counts once
}

double seconds_waited() { return waited; }

class Watchdog::Watch {
 public:
  explicit Watch(int rank) : self_{.rank = rank, .host = host_name()} {}

  void use(std::unique_ptr<Heartbeat> heartbeat, int rank) {
    const std::scoped_lock lock(mutex_);
    heartbeat_ = std::move(heartbeat);
    self_.rank = rank;
    connected = heartbeat_ != nullptr;
  }

  int rank() const { return self_.rank; }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::condition_variable_any alarm;
    Stopwatch clock;
    while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
      // Time in which this process was suspended does not count: the others probably were too.
      observe(std::min(clock.lap(), 2 * kTick.count()));
      // A launcher that is already ending the job ignores an abort, so the chief tells us itself.
      if (heartbeat_ && heartbeat_->is_ending()) exit_soon(Status::failure);
      if (gives_up_starting()) std::_Exit(static_cast<int>(Status::stopped));
      if (const auto trouble = judge()) {
        if (heartbeat_) heartbeat_->announce_end();
        abort_job(Status::failure, *trouble);
      }
    }
  }

  void observe(double seconds) {
    self_.vitals = pulse_.take(seconds);
    if (!heartbeat_) return;
    heartbeat_->listen(self_.vitals, seconds);
    for (const Sighting& peer : heartbeat_->peers()) adopt_stop_signal(peer.vitals.stop_signal);
    // Twenty beats to a timeout, or one a second. Ranks take turns, so as not to swamp the chief.
    const auto period = static_cast<int>(std::clamp(stall_timeout / 20 / kTick.count(), 1.0, 10.0));
    if ((++ticks_ + self_.rank) % period == 0) heartbeat_->send(self_.vitals);
  }

  /// A request to stop may have ended other ranks before they could catch it.
  bool gives_up_starting() const {
    const Vitals& mine = self_.vitals;
    return !heartbeat_ && mine.phase == Phase::starting && mine.stop_signal != 0 && mine.waiting &&
           mine.still > kTellingSilence;
  }

  std::optional<std::string> judge() const {
    if (std::isinf(stall_timeout.load())) return std::nullopt;
    std::vector<Sighting> ranks{self_};
    if (heartbeat_) std::ranges::copy(heartbeat_->peers(), std::back_inserter(ranks));

    // The last fifth of the timeout is for ending the job. Higher ranks wait longer, so that the
    // lowest one left speaks and ends the others.
    const double limit = 0.8 * stall_timeout;
    const double turn = self_.rank > 0 ? 2 * std::log2(self_.rank) : 0;
    const bool alarmed = stop_signal() != 0 || std::ranges::any_of(ranks, [](const auto& rank) {
                           return rank.vitals.suspicious > 0;
                         });
    const double silence = alarmed ? std::min<double>(limit, kTellingSilence) : limit;
    if (auto trouble = find_missing(ranks, silence + turn)) return trouble;
    if (heartbeat_ && self_.rank != 0) return std::nullopt;  // the rest is for the chief to say
    if (auto trouble = find_crashed(ranks, heartbeat_ ? silence + 1 : 0)) return trouble;
    if (auto trouble = find_frozen(ranks, limit + turn)) return trouble;
    // Without news of the others, a long wait may just be their long work.
    const bool all_heard =
        std::ranges::all_of(ranks, [&](const Sighting& rank) { return rank.silent < limit / 2; });
    return blocked || !all_heard ? std::nullopt : find_deadlock(ranks, limit + turn);
  }

  std::mutex mutex_;
  Pulse pulse_;
  Sighting self_;
  std::unique_ptr<Heartbeat> heartbeat_;
  std::int64_t ticks_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

Watchdog::Watchdog(int rank) : watch_(std::make_unique<Watch>(rank)) {
  std::signal(SIGBUS, hold_back_crash);
}

Watchdog::~Watchdog() { std::signal(SIGBUS, SIG_DFL); }

void Watchdog::connect(const Group& world) {
  auto heartbeat = std::make_unique<Heartbeat>(world);
  blocked = !heartbeat->works();
  if (blocked) return;
  watch_->use(std::move(heartbeat), world.rank());
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT}) std::signal(number, hold_back_crash);
}

void Watchdog::disconnect() { watch_->use(nullptr, watch_->rank()); }

}  // namespace covey
