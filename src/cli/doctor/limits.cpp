#include <sys/resource.h>

#include <cmath>

#include "base/memory_use.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/fabric.hpp"
#include "cluster/launch/mpi_memory.hpp"

namespace covey {
namespace {

constexpr double kGiB = 1 << 30;

double limit_on(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? INFINITY : static_cast<double>(limit.rlim_cur);
}

}  // namespace

void check_limits(const Group& world, Findings& findings) {
  const double shared = room_in_shared_memory(), memory = usable_memory();
  const double files = limit_on(RLIMIT_NOFILE), locked = limit_on(RLIMIT_MEMLOCK);
  const double file_size = limit_on(RLIMIT_FSIZE);
  const double addresses = std::min(limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA));
  const auto least = [&](double mine) { return -world.max(-mine); };
  const double least_shared = least(shared), least_memory = least(memory),
               least_files = least(files);
  findings.note("limits",
                fmt::format("{} of memory, {} free in /dev/shm, {:.0f} open files",
                            bytes_text(least_memory), bytes_text(least_shared), least_files),
                Json::object({{"memory_bytes", least_memory},
                              {"shared_memory_bytes", least_shared},
                              {"open_files", least_files}}));

  const auto object_if = [&](bool is_so, const std::string& problem) {
    findings.add_from_any(world, is_so ? problem : "");
  };
  object_if(world.node().size() > 1 && shared < kGiB / 2,
            fmt::format("/dev/shm has only {} free, so ranks may be unable to share the weights "
                        "and the data; enlarge it, as Docker does with --shm-size",
                        bytes_text(shared)));
  object_if(
      files < 1024,
      fmt::format("only {:.0f} files may be open, too few for data in shards; raise ulimit -n",
                  files));
  object_if(!Fabric::of_this_node().all().empty() && locked < kGiB,
            "too little memory may be locked for RDMA; set ulimit -l unlimited, or give srun "
            "--propagate=NONE");
  object_if(addresses < memory,
            "a process may address less memory than the job has; raise ulimit -v and ulimit -d");
  object_if(file_size < 4 * kGiB,
            "the size of a file is limited, and a checkpoint may exceed it; raise ulimit -f");
}

}  // namespace covey
