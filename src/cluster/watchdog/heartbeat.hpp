#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "cluster/watchdog/stall.hpp"

namespace covey {

/// Carries vitals from each rank to the chief, who answers with its own, in UDP datagrams between
/// free ports; within one node they stay on the loopback. They do not go through MPI, because the
/// death of a rank is just what makes MPI hang or crash. One thread at a time may use it.
class Heartbeat {
 public:
  /// Finds a way from each rank to the chief. Collective.
  explicit Heartbeat(const Group& world);

  /// Whether every rank found one; a firewall may be in the way. The same on all ranks.
  bool works() const { return works_; }

  /// Takes in what has come in the `seconds` since the last call; the chief answers it with
  /// `mine`. Like `send`, it never blocks, and takes an error for silence.
  void listen(const Vitals& mine, double seconds);
  /// Tells the chief. On the chief it does nothing.
  void send(const Vitals& mine) const;

  /// On the chief, tells the others that it is ending the job and has said why.
  void announce_end();
  bool is_ending() const { return ending_; }

  /// The other ranks on the chief; the chief elsewhere.
  std::span<const Sighting> peers() const { return peers_; }

 private:
  void send_to(const sockaddr_in& address, const Vitals& mine) const;
  bool shake_hands(const Group& world);

  Descriptor socket_;
  int rank_;
  std::uint64_t job_;               ///< random, to tell our datagrams from any others
  std::vector<sockaddr_in> chief_;  ///< its addresses, until one of them answers
  std::vector<Sighting> peers_;
  std::vector<sockaddr_in> last_senders_;  ///< of each peer
  bool ending_ = false;
  bool answered_ = false;
  bool works_ = false;
};

}  // namespace covey
