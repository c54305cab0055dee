#include "cluster/abort.hpp"

#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "cluster/launch/environment.hpp"
#include "cluster/launch/world.hpp"
#include "cluster/mpi.hpp"

namespace covey {
namespace {

using namespace std::chrono_literals;

/// MPI was started for one thread only. These questions are the few that any may ask.
bool may_call_mpi() {
  int initialized = 0, finalized = 0, is_main = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized != 0 && finalized == 0) MPI_Is_thread_main(&is_main);
  return is_main != 0;
}

/// Makes the request that MPI_Abort would, in PMI or through the MPI's own PMIx. False if there is
/// neither.
bool ask_launcher_to_abort(int status) {
  if (const std::optional<int> socket = number_variable("PMI_FD");
      socket && world_launch().ranks != 1) {
    const std::string request = fmt::format("cmd=abort exitcode={}\n", status);
    return send(*socket, request.data(), request.size(), MSG_NOSIGNAL) > 0;
  }
  using Abort = int (*)(int status, const char* message, void* processes, std::size_t count);
  const auto abort = reinterpret_cast<Abort>(dlsym(RTLD_DEFAULT, "PMIx_Abort"));
  return abort != nullptr && abort(status, "", nullptr, 0) == 0;
}

/// Gives it time to take our message from the pipe, and then to pass it on.
void await_launcher() {
  const Stopwatch waited;
  for (int unread = 0; !isatty(STDERR_FILENO) && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 &&
                       unread > 0 && waited.seconds() < 1;) {
    std::this_thread::sleep_for(10ms);
  }
  std::this_thread::sleep_for(100ms);
}

}  // namespace

void print_error(std::string_view message) {
  std::fputs(fmt::format("covey: error: {}\n", printable(message)).c_str(), stderr);
}

void exit_soon(Status status) {
  std::this_thread::sleep_for(3s);
  std::_Exit(static_cast<int>(status));
}

void abort_job(Status status, std::string_view message) {
  static std::atomic_flag under_way;
  if (under_way.test_and_set()) exit_soon(status);
  std::thread(exit_soon, status).detach();

  if (!message.empty()) print_error(message);
  await_launcher();
  if (may_call_mpi()) {
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  } else if (!ask_launcher_to_abort(static_cast<int>(status))) {
    std::_Exit(static_cast<int>(status));
  }
  exit_soon(status);  // MPI_Abort can return, and exiting at once can lose the request
}

}  // namespace covey
