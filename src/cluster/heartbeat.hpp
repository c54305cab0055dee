#pragma once

#include <span>
#include <vector>

#include "cluster/mpi.hpp"
#include "cluster/stall.hpp"

namespace covey {

/// Trades vitals between the chief and each other rank. One thread at a time may use it.
class Heartbeat {
 public:
  /// Nothing else may use `world` meanwhile. Collective.
  explicit Heartbeat(const Group& world);

  /// Sends `mine`, and takes in what has come in the `seconds` since the last call. It never
  /// blocks, and takes an error for silence.
  void beat(const Vitals& mine, double seconds);

  /// The other ranks on the chief; the chief elsewhere.
  std::span<const Sighting> peers() const { return peers_; }

  /// Receives every beat still under way, as MPI requires before it ends. Collective.
  void close();

 private:
  struct Outbox {
    Vitals vitals;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm handle() const { return world_.communicator()->handle; }
  void send(const Vitals& mine);
  void receive();

  Group world_;
  std::vector<Sighting> peers_;
  std::vector<Outbox> outboxes_;
};

}  // namespace covey
