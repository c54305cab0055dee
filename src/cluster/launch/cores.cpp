#include "cluster/launch/cores.hpp"

#include <fmt/ranges.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/launch/environment.hpp"
#include "cluster/launch/world.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

/// The cores of this node.
class Topology {
 public:
  Topology() {
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) fail("hwloc cannot start");
    topology_.reset(topology);
    // Indices must mean the same on all ranks, also when each has a cgroup of its own.
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(topology) != 0) fail("hwloc cannot read this node's processors");
    depth_ = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    if (hwloc_get_cpubind(topology, allowed_.get(), HWLOC_CPUBIND_PROCESS) != 0) {
      hwloc_bitmap_copy(allowed_.get(), hwloc_topology_get_allowed_cpuset(topology));
    }
  }

  CoreSet allowed() const {
    CoreSet cores;
    const auto count = static_cast<int>(hwloc_get_nbobjs_by_depth(topology_.get(), depth_));
    for (int core = 0; core < count; ++core) {
      if (hwloc_bitmap_intersects(processors(core), allowed_.get()) != 0) cores.push_back(core);
    }
    return cores;
  }

  /// How many hardware threads a process may run on, and how many the node has.
  int processors_of(pid_t process) const {
    const Bitmap set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    hwloc_get_proc_cpubind(topology_.get(), process, set.get(), 0);
    return hwloc_bitmap_weight(set.get());
  }
  int processor_count() const { return hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_PU); }

  /// Binding only helps caches and memory placement, so a refusal is not an error.
  void bind(const CoreSet& cores) const {
    const Bitmap set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    for (const int core : cores) hwloc_bitmap_or(set.get(), set.get(), processors(core));
    hwloc_bitmap_and(set.get(), set.get(), allowed_.get());
    hwloc_set_cpubind(topology_.get(), set.get(), HWLOC_CPUBIND_PROCESS);
  }

 private:
  using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

  hwloc_const_cpuset_t processors(int core) const {
    return hwloc_get_obj_by_depth(topology_.get(), depth_, core)->cpuset;
  }

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology_{nullptr,
                                                                        hwloc_topology_destroy};
  Bitmap allowed_{hwloc_bitmap_alloc(), hwloc_bitmap_free};
  int depth_ = 0;
};

/// How many cores' worth of time this process's cgroups allow, as `docker --cpus` sets it.
int cgroup_quota() {
  namespace fs = std::filesystem;
  long cores = INT_MAX;
  const auto limit = [&](std::istream&& quota_text, std::istream* period_text) {
    long quota = 0;
    long period = 0;
    quota_text >> quota;
    (period_text != nullptr ? *period_text : quota_text) >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, divide_up(quota, period));
  };
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    for (fs::path at = line.substr(line.find(':', line.find(':') + 1) + 1);;
         at = at.parent_path()) {
      limit(std::ifstream("/sys/fs/cgroup" / at.relative_path() / "cpu.max"), nullptr);
      const fs::path first_version = "/sys/fs/cgroup/cpu" / at.relative_path();
      std::ifstream period(first_version / "cpu.cfs_period_us");
      limit(std::ifstream(first_version / "cpu.cfs_quota_us"), &period);
      if (!at.has_relative_path()) break;
    }
  }
  return static_cast<int>(cores);
}

/// The cores that a rank was granted in ways that its affinity does not show.
int granted_cores(int ranks_on_node) {
  const int on_node =
      std::min(cgroup_quota(), number_variable("SLURM_CPUS_ON_NODE").value_or(INT_MAX));
  return on_node / ranks_on_node;
}

std::vector<CoreSet> gather_sets(const Group& node, const CoreSet& mine) {
  std::vector<CoreSet> sets;
  for (const std::string& text : node.gather_all(fmt::format("{}", fmt::join(mine, " ")))) {
    std::istringstream numbers(text);
    sets.emplace_back(std::istream_iterator<int>(numbers), std::istream_iterator<int>());
  }
  return sets;
}

/// How a rank's threads came about.
struct Fit {
  std::optional<int> requested;
  std::optional<int> from_variable;
  int cores = 0;  ///< its share, which is none if the node has more ranks than cores

  int share() const { return std::max(1, cores); }
  int threads() const {
    return requested.value_or(std::min(from_variable.value_or(share()), share()));
  }
};

std::string thread_warning(const Fit& fit) {
  const std::string share = counted(fit.share(), "core");
  if (fit.threads() > fit.share()) {
    return fmt::format("--threads {} is more than a rank's {}; leave it out to fit them",
                       fit.threads(), share);
  }
  if (!fit.requested && fit.from_variable > fit.share()) {
    return fmt::format("OMP_NUM_THREADS={} is more than a rank's {}, so it uses {}; unset it",
                       *fit.from_variable, share, fit.share());
  }
  if (fit.threads() == fit.share()) return "";
  return fmt::format("{}{} leaves {} of a rank's {} idle; {} to use them all",
                     fit.requested ? "--threads " : "OMP_NUM_THREADS=", fit.threads(),
                     fit.share() - fit.threads(), share,
                     fit.requested ? "leave it out" : "unset it");
}

std::string crowding_warning(const Fit& fit, const Group& node) {
  if (fit.cores > 0) return "";
  return fmt::format("{} has fewer cores than its {}, which slows all; start fewer ranks a node",
                     host_name(), counted(node.size(), "rank"));
}

/// For a launcher that bound this rank to less than its part of what the job was given.
std::string binding_warning(const Topology& topology, const Group& node) {
  const bool by_open_mpi = world_launch().launcher == Launcher::open_mpi;
  const int granted =
      by_open_mpi ? topology.processors_of(getppid()) / node.size()
                  : std::max(number_variable("SLURM_CPUS_PER_TASK").value_or(0),
                             number_variable("SLURM_CPUS_ON_NODE").value_or(0) / node.size());
  const int due = std::min(granted, topology.processor_count() / node.size());
  const int bound = topology.processors_of(getpid());
  if (bound <= 0 || 2 * bound > due) return "";
  return fmt::format("a rank on {} is bound to {} of its {} CPUs, and the rest are idle; {}",
                     host_name(), bound, due,
                     by_open_mpi ? "give mpirun --bind-to none"
                                 : fmt::format("give srun --cpus-per-task={}", due));
}

std::vector<std::string> launch_warnings() {
  std::vector<std::string> warnings;
  if (const auto lone = lone_rank_warning(world_launch())) warnings.push_back(*lone);
  if (heartbeats_blocked()) {
    warnings.emplace_back(
        "UDP does not reach rank 0 from every node, so the loss of a rank would hang the job; "
        "have it allowed between the nodes, or launch with srun -K");
  }
  return warnings;
}

/// The warning of the first rank that has one.
void add_warning(const Group& world, const std::string& mine, std::vector<std::string>& warnings) {
  const auto all = world.gather_all(mine);
  const auto first = std::ranges::find_if(all, [](const auto& text) { return !text.empty(); });
  if (first != all.end()) warnings.push_back(*first);
}

}  // namespace

CoreSet fair_share(const std::vector<CoreSet>& allowed, int rank) {
  const CoreSet& mine = allowed[rank];
  // Ranks with narrower sets have less choice, so the cores of those are theirs.
  CoreSet open = mine;
  for (const CoreSet& other : allowed) {
    if (other.size() >= mine.size()) continue;
    std::erase_if(open, [&](int core) { return std::ranges::binary_search(other, core); });
  }
  const auto before = std::count(allowed.begin(), allowed.begin() + rank, mine);
  const Range part = Range{0, std::ssize(open)}.part(before, std::ranges::count(allowed, mine));
  return {open.begin() + part.begin, open.begin() + part.end};
}

CoreShare place_ranks(const Group& world, std::optional<int> requested) {
  const Group node = world.node();
  const Topology topology;
  const CoreSet cores = fair_share(gather_sets(node, topology.allowed()), node.rank());
  const Fit fit{.requested = requested,
                .from_variable = number_variable("OMP_NUM_THREADS"),
                .cores = std::min(static_cast<int>(cores.size()), granted_cores(node.size()))};

  CoreShare placement{.threads = fit.threads(), .warnings = launch_warnings()};
  add_warning(world, thread_warning(fit), placement.warnings);
  add_warning(world, crowding_warning(fit, node), placement.warnings);
  add_warning(world, binding_warning(topology, node), placement.warnings);

  // A job that leaves cores idle stays unbound, or two such jobs would crowd the same cores.
  const bool filled = node.max(placement.threads == std::ssize(cores) ? 0 : 1) == 0;
  if (filled && node.size() > 1) topology.bind(cores);
  placement.cores = filled && !cores.empty() ? cores : topology.allowed();

  placement.nodes = static_cast<int>(world.sum(node.is_chief() ? 1 : 0));
  placement.most_threads = static_cast<int>(world.max(placement.threads));
  placement.fewest_threads = -static_cast<int>(world.max(-placement.threads));
  return placement;
}

}  // namespace covey
