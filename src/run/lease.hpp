#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "base/stopwatch.hpp"

namespace covey {

using Warn = std::function<void(const std::string&)>;

/// The right of one process to write in a folder. It needs neither file locks nor agreeing clocks.
///
/// Leases are the files .lease-1, .lease-2 and so on, and the highest counts. Its owner rewrites it
/// ten times per `expiry`. Whoever sees it stay the same for that long may create the next one.
class Lease {
 public:
  /// Takes the lease: at once if it is free or its owner has died on this host, else once it has
  /// expired, with a warning about the wait. Refuses if the owner is alive.
  Lease(std::string folder, const Warn& warn, double expiry = 10);
  ~Lease();

  /// Fails if the lease was lost, as when this process was stopped for longer than `expiry`. Call
  /// it before each write, on any thread; it rarely touches the disk.
  void check() const;

 private:
  bool try_to_take(const Warn& warn);
  void keep_alive(const std::stop_token& stop) const;
  void renew() const;

  std::string folder_;
  double expiry_;
  std::string owner_;  ///< the first lines of our file
  long number_ = 0;

  mutable std::mutex mutex_;
  mutable Stopwatch renewed_;
  mutable long renewals_ = 0;
  mutable bool lost_ = false;
  std::jthread keeper_;
};

}  // namespace covey
