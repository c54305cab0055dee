#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "runtime/device.hpp"

/// What the doctor examines. All the checks are collective, and add to the findings.
namespace covey {

struct Findings {
  std::vector<std::pair<std::string, std::string>> facts;  ///< by topic, for the log
  Json json = Json::object({});
  std::vector<std::string> problems;  ///< each with its remedy

  void note(std::string topic, std::string text, const Json& values) {
    facts.emplace_back(std::move(topic), std::move(text));
    json = json.with(values);
  }
  /// Adds the problem of the first rank that has one, after its host's name. Collective.
  void add_from_any(const Group& world, const std::string& mine) {
    for (std::string& text :
         world.gather_all(mine.empty() ? "" : "on " + host_name() + ", " + mine)) {
      if (!text.empty()) return problems.push_back(std::move(text));
    }
  }
};

/// Times sums by MPI, and by NCCL if training would use it, and sees what carried them.
void check_network(const Group& world, const RankResources& resources, Findings& findings);
/// The room in /dev/shm, and the limits on files and memory.
void check_limits(const Group& world, Findings& findings);
/// Whether a rank multiplies matrices more slowly than the others.
void check_pace(const Group& world, const RankResources& resources, Findings& findings);
/// How fast the data reads, and whether every node has the same arrays.
void check_data(const Group& world, const std::string& path, Findings& findings);
/// Whether a training step on the GPUs agrees with one on the CPU.
void check_gpus(const Group& world, const RankResources& resources, Findings& findings);

}  // namespace covey
