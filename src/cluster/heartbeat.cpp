#include "cluster/heartbeat.hpp"

namespace covey {
namespace {

enum Tag { kBeat, kFarewell };

}  // namespace

Heartbeat::Heartbeat(const Group& world) : world_(world) {
  const std::vector<std::string> hosts = world.gather_all(host_name());
  for (int rank = 0; rank < world.size(); ++rank) {
    if (world.is_chief() != (rank == 0)) peers_.push_back({.rank = rank, .host = hosts[rank]});
  }
  outboxes_.resize(peers_.size());
}

void Heartbeat::beat(const Vitals& mine, double seconds) {
  for (Sighting& peer : peers_) peer.silent += seconds;
  send(mine);
  receive();
}

void Heartbeat::send(const Vitals& mine) {
  for (std::size_t i = 0; i < peers_.size(); ++i) {
    Outbox& outbox = outboxes_[i];
    int sent = 0;
    MPI_Test(&outbox.request, &sent, MPI_STATUS_IGNORE);
    if (sent == 0) continue;
    outbox.vitals = mine;
    MPI_Isend(&outbox.vitals, sizeof(Vitals), MPI_BYTE, peers_[i].rank, kBeat, handle(),
              &outbox.request);
  }
}

// A probe polls only some of MPI's transports, so one miss does not show that nothing has come.
void Heartbeat::receive() {
  constexpr int kMostMisses = 16;
  for (int misses = 0; misses < kMostMisses; ++misses) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, kBeat, handle(), &found, &status);
    if (found == 0) continue;
    Sighting& peer = peers_[status.MPI_SOURCE - peers_.front().rank];
    if (MPI_Recv(&peer.vitals, sizeof(Vitals), MPI_BYTE, peer.rank, kBeat, handle(),
                 MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      return;
    }
    peer.silent = 0;
    misses = 0;
  }
}

// Messages between two ranks keep their order, so nothing follows a farewell.
void Heartbeat::close() {
  std::vector<Request> farewells;
  farewells.reserve(peers_.size());
  for (const Sighting& peer : peers_) {
    farewells.push_back(start(MPI_Isend, nullptr, 0, MPI_BYTE, peer.rank, kFarewell, handle()));
  }
  for (Sighting& peer : peers_) {
    MPI_Status status{};
    do {
      check_mpi(MPI_Recv(&peer.vitals, sizeof(Vitals), MPI_BYTE, peer.rank, MPI_ANY_TAG, handle(),
                         &status));
    } while (status.MPI_TAG != kFarewell);
  }
  for (Request& farewell : farewells) farewell.wait();
  for (Outbox& outbox : outboxes_) Request(MPI_Request_c2f(outbox.request)).wait();
}

}  // namespace covey
