#include "cluster/abort.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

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

}  // namespace

void print_error(std::string_view message) {
  std::fputs(fmt::format("covey: error: {}\n", message).c_str(), stderr);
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
  std::this_thread::sleep_for(100ms);  // the launcher has yet to pass our message on
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  exit_soon(status);  // MPI_Abort can return, and exiting at once can lose it
}

}  // namespace covey
