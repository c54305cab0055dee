#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/fabric.hpp"
#include "kernels/cpu/cpu.hpp"
#include "runtime/staging.hpp"

namespace covey {
namespace {

constexpr Index kLargeSum = 2 << 20;  // floats

/// The median.
double seconds_to_sum(const Device& device, Index count) {
  constexpr double kBudget = 0.3;
  constexpr std::size_t kFewest = 3;  // the first may include making connections
  constexpr std::size_t kMost = 1000;
  const Buffer zeros = device.backend->allocate(count, Type::f32);
  const Kernel sum = device.sums->sum(zeros.tensor());
  std::vector<double> times;
  const Stopwatch spent;
  while (device.group.max(spent.seconds()) < kBudget ? times.size() < kMost
                                                     : times.size() < kFewest) {
    const Stopwatch once;
    sum();
    wait_for(*device.backend, device.backend->fence());
    times.push_back(once.seconds());
  }
  std::ranges::sort(times);
  return device.group.max(times[times.size() / 2]);
}

struct Library {
  std::string name, topic;
  std::string prefix;  ///< of its keys
  std::string remedy;  ///< if it leaves the fabric unused
};

void time_sums(const Device& device, const Library& library, const Fabric& fabric,
               Findings& findings) {
  const Group& world = device.group;
  const double bytes = kLargeSum * sizeof(float);
  const TrafficMeter meter;
  const double latency = seconds_to_sum(device, 1);
  const double bandwidth = bytes / seconds_to_sum(device, kLargeSum);
  const auto [carrier, is_tcp] = meter.route_of(bytes);
  const bool on_one_node = world.node().size() == world.size();
  const std::string transport = on_one_node ? "within the node"
                                : carrier.empty()
                                    ? "not by TCP"
                                    : fmt::format("by {} on {}", is_tcp ? "TCP" : "RDMA", carrier);
  findings.note(library.topic,
                fmt::format("{}; all-reduce latency {:.1f} us, bandwidth {}/s", transport,
                            1e6 * latency, bytes_text(bandwidth)),
                Json::object({{library.prefix + "transport", transport},
                              {library.prefix + "latency_us", 1e6 * latency},
                              {library.prefix + "bandwidth_mb_per_second", bandwidth / 1e6}}));
  const bool is_wasted = !on_one_node && is_tcp && !fabric.all().empty();
  findings.add_from_any(
      world, is_wasted
                 ? fmt::format("{} sends by TCP on {}, though the node has {}; {}", library.name,
                               carrier, fmt::join(fabric.all(), ", "), library.remedy)
                 : "");
}

std::string trouble_with(const Fabric& fabric) {
  if (!fabric.libfabric.empty() && has_own_libfabric()) {
    return fmt::format(
        "{} needs the site's libfabric, which the one in Covey's MPI displaces; build Covey with "
        "the site's MPI, by cmake -DMPI_HOME=...",
        fabric.libfabric.front());
  }
  if (fabric.verbs.empty() || count_usable_verbs_devices() > 0) return "";
  return fmt::format(
      "libibverbs cannot open {}, so MPI and NCCL cannot either; a container needs "
      "/dev/infiniband, and other cards need a build with the site's MPI",
      fabric.verbs.front());
}

}  // namespace

void check_network(const Group& world, const RankResources& resources, Findings& findings) {
  const Fabric fabric = Fabric::of_this_node();
  const std::vector<std::string> devices = fabric.all();
  findings.note("fabric",
                devices.empty() ? "no RDMA device" : fmt::format("{}", fmt::join(devices, ", ")),
                Json::object({{"fabric", Json::array({devices.begin(), devices.end()})},
                              {"latency_us", Json()},
                              {"bandwidth_mb_per_second", Json()}}));
  findings.add_from_any(world, trouble_with(fabric));
  if (world.size() == 1) return;

  Device host{.group = world, .backend = make_cpu_backend(resources.placement.threads)};
  host.sums = make_mpi_sums(*host.backend, world);
  time_sums(host,
            {"MPI", "network", "",
             "unset UCX_TLS and UCX_NET_DEVICES, or build Covey with the site's MPI"},
            fabric, findings);
  if (resources.gpus.plugin == nullptr) return;
  try {
    Log silent;
    const Device gpus = open_device(world, resources, silent);
    if (gpus.exchange == ExchangeKind::nccl)
      time_sums(gpus, {"NCCL", "nccl", "nccl_", "NCCL_DEBUG=INFO says why"}, fabric, findings);
  } catch (const AgreedError&) {
    return;  // check_gpus meets it too
  }
}

}  // namespace covey
