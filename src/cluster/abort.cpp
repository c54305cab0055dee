#include "cluster/abort.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "cluster/mpi.hpp"

namespace covey {
namespace {

using namespace std::chrono_literals;

bool mpi_is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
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

  print_error(message);
  if (!mpi_is_running()) std::_Exit(static_cast<int>(status));
  await_launcher();
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  exit_soon(status);  // MPI_Abort can return, and exiting at once can lose it
}

}  // namespace covey
