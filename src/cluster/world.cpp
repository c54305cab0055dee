#include "cluster/world.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/stopwatch.hpp"
#include "cluster/mpi.hpp"

namespace covey {
namespace {

using namespace std::chrono_literals;

Group copy_of_world() {
  auto copy = std::make_shared<Group::Communicator>();
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &copy->handle));
  check_mpi(MPI_Comm_set_errhandler(copy->handle, MPI_ERRORS_RETURN));
  return Group(copy);
}

void print_error(std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "covey: error: {}\n", message);
}

/// Whether every rank turns up with a failure of its own within a moment. Higher ranks wait
/// longer, so that of several that fail the lowest speaks and ends the others.
bool all_failed(const Group& failures) {
  static std::int32_t one = 1;  // the sum may outlive this call
  const double patience = 2 + 0.5 * std::log2(failures.rank() + 1);
  Request meeting = failures.start_sum(&one, 1, Type::i32);
  for (const Stopwatch waited; !meeting.done(); std::this_thread::sleep_for(1ms)) {
    if (waited.seconds() > patience) return false;
  }
  return true;
}

[[noreturn]] void abort_job(Status status) {
  std::this_thread::sleep_for(100ms);  // the launcher has yet to pass our message on
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::this_thread::sleep_for(2s);  // MPI_Abort can return, and exiting at once can lose it
  std::_Exit(static_cast<int>(status));
}

Status run_and_report(const std::function<Status(const Group&)>& job) {
  const Group world = copy_of_world();
  const Group failures = copy_of_world();
  try {
    return job(world);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (dynamic_cast<const AgreedError*>(&exception) == nullptr && !all_failed(failures)) {
      print_error(fmt::format("rank {} on {}: {}", world.rank(), host_name(), error.what()));
      abort_job(error.status());
    }
    if (world.is_chief()) print_error(error.what());
    return failures.broadcast_value(error.status());
  }
}

}  // namespace

Status run_in_world(const std::function<Status(const Group&)>& job) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  const Status status = run_and_report(job);
  std::fflush(stdout);
  MPI_Finalize();
  return status;
}

}  // namespace covey
