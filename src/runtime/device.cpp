#include "runtime/device.hpp"

#include "base/error.hpp"
#include "base/memory_use.hpp"
#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "kernels/cpu/cpu.hpp"
#include "kernels/reference/reference.hpp"

namespace covey {
namespace {

std::string layout_text(const Group& group, const CoreShare& placement) {
  const bool even = placement.fewest_threads == placement.most_threads;
  return fmt::format("{} on {}, {}{}{}", counted(group.size(), "rank"),
                     counted(placement.nodes, "node"),
                     even ? "" : fmt::format("{} to ", placement.fewest_threads),
                     counted(placement.most_threads, "thread"), group.size() > 1 ? " each" : "");
}

/// `no_gpu` is the reason, if one was looked for.
void open_cpu(Device& device, const DeviceSettings& settings, const std::string& no_gpu) {
  const std::string but = no_gpu.empty() ? "" : ", but " + no_gpu;
  device.group.agree([&] {
    if (settings.device == DeviceKind::cuda) refuse("{}", no_gpu);
    if (settings.precision != Precision::fp32)
      refuse("--precision {} needs a GPU{}", name_of(settings.precision, kPrecisionNames), but);
    if (settings.exchange == ExchangeKind::nccl)
      refuse("--exchange nccl needs a GPU for each rank{}", but);
    device.backend = settings.device == DeviceKind::reference ? make_reference_backend()
                                                              : make_cpu_backend(device.threads);
  });
  device.sums = make_mpi_sums(*device.backend, device.group);
  if (settings.exchange != ExchangeKind::allreduce &&
      device.group.max(device.group.node().size()) > 1) {
    device.exchange = ExchangeKind::shared;
  }
}

std::unique_ptr<Sums> connect_nccl(GpuBackend& backend, const Group& group) {
  std::string invitation;
  group.on_chief([&] { invitation = backend.invite(); });
  group.broadcast(invitation);
  // If this fails on one rank the others stay in it, so there is nothing to agree on.
  const Waiting waiting;
  return backend.connect(invitation, group.rank(), group.size());
}

void open_gpu(Device& device, const DeviceSettings& settings, const GpuPlacement& gpus) {
  const Group& group = device.group;
  std::unique_ptr<GpuBackend> backend;
  group.agree([&] {
    if (settings.exchange == ExchangeKind::shared)
      refuse("--exchange shared is for --device cpu, not for GPUs");
    if (settings.exchange == ExchangeKind::nccl && gpus.any_shared) {
      refuse(
          "ranks share a GPU, which NCCL does not allow; start one rank for each GPU, or leave "
          "out --exchange nccl");
    }
    backend = gpus.plugin->open({gpus.ordinal, gpus.sharers, settings.precision});
  });
  const bool nccl =
      group.size() > 1 && !gpus.any_shared && settings.exchange != ExchangeKind::allreduce;
  device.exchange = nccl ? ExchangeKind::nccl : ExchangeKind::allreduce;
  device.sums = nccl ? connect_nccl(*backend, group) : make_mpi_sums(*backend, group);
  device.records = nccl || group.size() == 1;
  device.backend = std::move(backend);
}

}  // namespace

RankResources claim_resources(const Group& world, const DeviceSettings& settings, Log& log) {
  RankResources resources{settings, place_ranks(world, settings.threads)};
  resources.memory = {usable_memory(), world.node().size()};
  if (settings.device == DeviceKind::automatic || settings.device == DeviceKind::cuda)
    resources.gpus = place_on_gpus(world);
  for (const std::string& warning : resources.placement.warnings) log.warn(warning);
  for (const std::string& warning : resources.gpus.warnings) log.warn(warning);
  log.fact("ranks", layout_text(world, resources.placement));
  return resources;
}

Device open_device(const Group& group, const RankResources& resources, Log& log) {
  Device device{.group = group,
                .threads = resources.placement.threads,
                .recompute = resources.settings.recompute,
                .host_memory = resources.memory};
  std::string remark = resources.gpus.missing.empty() ? "" : "no GPU was found";
  if (resources.gpus.plugin != nullptr) {
    open_gpu(device, resources.settings, resources.gpus);
    if (group.size() > 1) remark = device.records ? "sums by NCCL" : "sums through the host";
  } else {
    open_cpu(device, resources.settings, resources.gpus.missing);
  }
  log.fact("device", device.backend->traits().description + (remark.empty() ? "" : "; " + remark));
  return device;
}

Device open_device(const Group& group, const DeviceSettings& settings, Log& log) {
  return open_device(group, claim_resources(group, settings, log), log);
}

}  // namespace covey
