#include "cluster/watchdog/heartbeat.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <random>
#include <thread>

#include "cluster/interfaces.hpp"

namespace covey {
namespace {

struct Beat {
  std::uint64_t job = 0;
  int rank = 0;
  bool ending = false;
  Vitals vitals;
};

sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

/// Binds the socket to a free port, and returns that in network order.
in_port_t bind_free_port(const Descriptor& socket, bool loopback_only) {
  const int room = 4 << 20;  // for the beats of thousands of ranks, as far as the kernel allows
  setsockopt(socket.number(), SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_addr = {htonl(loopback_only ? INADDR_LOOPBACK : INADDR_ANY)}};
  socklen_t size = sizeof address;
  if (bind(socket.number(), generic(address), size) != 0) return 0;
  getsockname(socket.number(), generic(address), &size);
  return address.sin_port;
}

/// That port on each of this node's networks.
std::vector<sockaddr_in> network_addresses(in_port_t port) {
  std::vector<sockaddr_in> addresses;
  for (const Interface& interface : network_interfaces()) {
    addresses.push_back({.sin_family = AF_INET, .sin_port = port, .sin_addr = interface.address});
  }
  return addresses;
}

std::uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

Heartbeat::Heartbeat(const Group& world)
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      rank_(world.rank()),
      job_(world.broadcast_value(random_number())) {
  const std::vector<std::string> hosts = world.gather_all(host_name());
  for (int rank = 0; rank < world.size(); ++rank) {
    if (world.is_chief() != (rank == 0)) peers_.push_back({.rank = rank, .host = hosts[rank]});
  }
  last_senders_.resize(peers_.size());
  const bool one_node = std::ranges::count(hosts, hosts.front()) == world.size();
  const in_port_t port = world.broadcast_value(bind_free_port(socket_, one_node));
  if (world.is_chief() && !one_node) chief_ = network_addresses(port);
  world.broadcast(chief_);
  if (hosts[rank_] == hosts.front()) chief_ = {{AF_INET, port, {htonl(INADDR_LOOPBACK)}}};
  works_ = shake_hands(world);
}

bool Heartbeat::shake_hands(const Group& world) {
  constexpr int kRounds = 60;  // two seconds in all
  for (int round = 0; round < kRounds; ++round) {
    if (!answered_) send({});
    world.barrier();
    if (world.is_chief()) listen({}, 0);
    world.barrier();
    listen({}, 0);
    if (world.sum(answered_ ? 1 : 0) == world.size() - 1) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(round));
  }
  return false;
}

void Heartbeat::listen(const Vitals& mine, double seconds) {
  for (Sighting& peer : peers_) peer.silent += seconds;
  // The bound keeps a flood of strangers' datagrams from holding up the watchdog.
  for (std::size_t left = 1000 + 10 * peers_.size(); left > 0; --left) {
    Beat beat;
    sockaddr_in sender{};
    socklen_t size = sizeof sender;
    const ssize_t count = recvfrom(socket_.number(), &beat, sizeof beat, 0, generic(sender), &size);
    if (count < 0) return;
    const auto peer = std::ranges::lower_bound(peers_, beat.rank, {}, &Sighting::rank);
    if (count != sizeof beat || beat.job != job_ || peer == peers_.end()) continue;
    peer->vitals = beat.vitals;
    peer->silent = 0;
    last_senders_[peer - peers_.begin()] = sender;
    ending_ = ending_ || beat.ending;
    if (rank_ == 0) {
      send_to(sender, mine);
    } else if (!answered_) {
      answered_ = true;
      chief_ = {sender};
    }
  }
}

void Heartbeat::send(const Vitals& mine) const {
  if (rank_ == 0) return;
  for (const sockaddr_in& address : chief_) send_to(address, mine);
}

void Heartbeat::announce_end() {
  if (rank_ != 0) return;
  ending_ = true;
  for (const sockaddr_in& address : last_senders_) send_to(address, {});
}

void Heartbeat::send_to(const sockaddr_in& address, const Vitals& mine) const {
  const Beat beat{job_, rank_, ending_, mine};
  sendto(socket_.number(), &beat, sizeof beat, 0, reinterpret_cast<const sockaddr*>(&address),
         sizeof address);
}

}  // namespace covey
