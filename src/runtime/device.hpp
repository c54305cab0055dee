#pragma once

#include <limits>
#include <memory>
#include <string>

#include "base/log.hpp"
#include "cluster/launch/cores.hpp"
#include "runtime/device_settings.hpp"
#include "runtime/gpu_choice.hpp"
#include "runtime/mpi_sums.hpp"

namespace covey {

/// What a group computes on: each rank's backend, and the way that they add up their tensors.
struct Device {
  Group group;
  std::shared_ptr<Backend> backend;
  std::unique_ptr<Sums> sums;
  int threads = 1;
  ExchangeKind exchange = ExchangeKind::allreduce;  ///< the one that --exchange comes to
  bool records = false;  ///< whether a step, with its sums, is handed to Backend::record
  Recompute recompute = Recompute::off;
  /// This rank's share of what the job may use of its node's memory.
  double host_memory = std::numeric_limits<double>::infinity();

  /// The same backend, for this rank by itself.
  Device alone() const { return {{}, backend, make_mpi_sums(*backend, {}), threads}; }
};

/// A rank's share of its node. It is settled once for the whole world, because groups that placed
/// themselves would each take the same cores and GPUs.
struct RankResources {
  DeviceSettings settings;
  CoreShare placement;
  GpuPlacement gpus;  ///< none unless the settings allow a GPU
  double memory = std::numeric_limits<double>::infinity();
};

/// Places the ranks, and logs where. Collective.
RankResources claim_resources(const Group& world, const DeviceSettings& settings, Log& log);
/// Opens the backend for a part of the world that claimed the resources, and logs it. Collective
/// over `group` alone.
Device open_device(const Group& group, const RankResources& resources, Log& log);
/// Both, for a world that stays together.
Device open_device(const Group& group, const DeviceSettings& settings, Log& log);

}  // namespace covey
