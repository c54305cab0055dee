#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/log.hpp"
#include "cluster/network.hpp"
#include "runtime/device_settings.hpp"

namespace covey {

/// Where one rank would train.
struct RankLayout {
  std::string host;
  std::string cores;  ///< "0-3,8"
  int threads = 1;
  std::string gpus;
};

/// What a launch looks like from the inside.
struct Diagnosis {
  std::string launcher;
  std::string mpi;
  std::vector<std::string> backends;  ///< those built, usable here or not
  std::string gpu;                    ///< how a step on the GPUs went, or why there are none
  int nodes = 1;
  std::vector<RankLayout> layout;       ///< by rank
  std::optional<NetworkSpeed> network;  ///< with more than one rank
  std::vector<std::string> problems;    ///< each with its remedy
};

/// Places the ranks as training with `settings` would, and examines the result. Collective.
Diagnosis examine(const Group& world, const DeviceSettings& settings);

void describe(const Diagnosis& diagnosis, Log& log);
Json to_json(const Diagnosis& diagnosis);

}  // namespace covey
