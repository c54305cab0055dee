#pragma once

#include <memory>
#include <string>

#include "cluster/cores.hpp"
#include "report/log.hpp"
#include "train/settings.hpp"
#include "train/sums.hpp"

namespace covey {

/// What a group computes on: each rank's backend, and the way that they add up their tensors.
struct Device {
  Group group;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Sums> sums;
  int threads = 1;
  std::string exchange = "allreduce";  ///< the one that --exchange comes to
};

/// Places the ranks, opens the backend that `settings` ask for, and logs both. Collective.
Device open_device(const Group& group, const DeviceSettings& settings, Log& log);

}  // namespace covey
