#include "cluster/launch/pmix_bridge.hpp"

#include <dlfcn.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <thread>

#include "base/mapping.hpp"
#include "cluster/abort.hpp"
#include "cluster/launch/environment.hpp"
#include "cluster/launch/pmix_client.hpp"
#include "cluster/launch/world.hpp"

namespace covey {
namespace {

bool bridged = false;

// An MPICH that was built with a PMIx client links libpmix, so that is loaded already.
bool mpi_lacks_pmix() {
  return mpi_name().starts_with("MPICH") && dlsym(RTLD_DEFAULT, "PMIx_Fence") == nullptr;
}

// MPICH refuses to start if it sees these.
void hide_pmix() {
  for (const char* name : {"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_VERSION"}) unsetenv(name);
}

void forwarder(const Descriptor& socket, PmiServer& server) {
  std::string input;
  std::array<char, 4096> piece{};
  while (const ssize_t count = recv(socket.number(), piece.data(), piece.size(), 0)) {
    if (count < 0 && errno != EINTR) return;
    if (count > 0) input.append(piece.data(), count);
    for (std::size_t end = 0; (end = input.find('\n')) != std::string::npos;) {
      const std::string answer = server.answer(input.substr(0, end));
      send(socket.number(), answer.data(), answer.size(), MSG_NOSIGNAL);
      input.erase(0, end + 1);
    }
  }
}

// MPI waits for our answer, so it cannot be asked to end the job.
void serve(int socket, const std::shared_ptr<PmixClient>& client) {
  try {
    PmiServer server(*client);
    forwarder(Descriptor(socket), server);
  } catch (const std::exception& exception) {
    print_error(fmt::format("rank {} on {}: {}", client->rank(), host_name(), exception.what()));
    client->abort(static_cast<int>(Status::failure));
  }
}

}  // namespace

void bridge_pmix() {
  if (!has_variable("PMIX_NAMESPACE") || !mpi_lacks_pmix()) return;
  // MPICH's own mpirun, in a job whose default is PMIx, passes on variables that are not for us.
  if (has_variable("PMI_FD") || has_variable("PMI_PORT")) return hide_pmix();

  const auto client = std::make_shared<PmixClient>();
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    fail("cannot make a socket for the PMIx bridge: {}", system_message(errno));
  }
  hide_pmix();
  setenv("PMI_FD", std::to_string(sockets[0]).c_str(), 1);
  setenv("PMI_RANK", std::to_string(client->rank()).c_str(), 1);
  setenv("PMI_SIZE", std::to_string(client->size()).c_str(), 1);
  std::thread(serve, sockets[1], client).detach();
  bridged = true;
}

bool pmix_is_bridged() { return bridged; }

}  // namespace covey
