#include <fmt/ranges.h>

#include "base/table.hpp"
#include "cli/commands.hpp"
#include "cli/doctor/checks.hpp"
#include "cluster/launch/pmix_bridge.hpp"
#include "cluster/launch/world.hpp"

namespace covey {
namespace {

/// "0-3,8"
std::string ranges_text(const CoreSet& cores) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

/// The ordinal, and as much of the UUID as tells GPUs apart in `nvidia-smi -L`.
std::string gpu_text(const GpuPlacement& gpus) {
  return gpus.plugin != nullptr ? fmt::format("{} ({:.8})", gpus.ordinal, gpus.uuid) : "none";
}

void check_launch(const Group& world, const CoreShare& placement, Findings& findings) {
  const std::string launcher(launcher_name(world_launch().launcher));
  std::vector<std::string> backends{"cpu", "reference"};
  if (has_cuda_plugin()) backends.emplace_back("cuda");
  findings.note(
      "ranks",
      fmt::format("{} on {}", counted(world.size(), "rank"), counted(placement.nodes, "node")),
      Json::object({{"ranks", world.size()}, {"nodes", placement.nodes}}));
  findings.note("launch", launcher, Json::object({{"launcher", launcher}}));
  findings.note("mpi", mpi_name() + (pmix_is_bridged() ? ", through Covey's PMIx bridge" : ""),
                Json::object({{"mpi", mpi_name()}}));
  findings.note("built", fmt::format("{}", fmt::join(backends, ", ")),
                Json::object({{"backends", Json::array({backends.begin(), backends.end()})}}));
  findings.problems = placement.warnings;
  if (4 * placement.fewest_threads < 3 * placement.most_threads) {
    findings.problems.push_back(fmt::format(
        "ranks have {} to {} threads but equal work, so the slowest sets the pace; give each node "
        "as many ranks, and each rank as many cores",
        placement.fewest_threads, placement.most_threads));
  }
}

/// A table of where each rank would train.
std::string layout_of(const Group& world, const RankResources& resources, Findings& findings) {
  const auto hosts = world.gather_all(host_name());
  const auto cores = world.gather_all(ranges_text(resources.placement.cores));
  const auto threads = world.gather_all(std::to_string(resources.placement.threads));
  const auto gpus = world.gather_all(gpu_text(resources.gpus));
  std::vector<Row> rows{{"rank", "host", "cores", "threads", "GPUs"}};
  std::vector<Json> layout;
  for (int r = 0; r < world.size(); ++r) {
    rows.push_back({std::to_string(r), hosts[r], cores[r], threads[r], gpus[r]});
    layout.push_back(Json::object({{"rank", r},
                                   {"host", hosts[r]},
                                   {"cores", cores[r]},
                                   {"threads", std::stoi(threads[r])},
                                   {"gpus", gpus[r]}}));
  }
  findings.json = findings.json.with(Json::object({{"layout", Json::array(layout)}}));
  return table_text(rows, rows.front().size());
}

Status doctor_command(Invocation& call) {
  DeviceSettings settings;
  std::string data;
  const Options of_data{option::text({"data", "PATH", "Also time the reading of this data"}, data)};
  if (!call.parse({.groups = {{"Data", of_data}, {"Device", options_of(settings)}}}))
    return Status::done;

  const Group& world = call.world();
  Log silent;
  const RankResources resources = claim_resources(world, settings, silent);
  Findings findings;
  check_launch(world, resources.placement, findings);
  check_gpus(world, resources, findings);
  check_network(world, resources, findings);
  check_limits(world, findings);
  check_pace(world, resources, findings);
  if (!data.empty()) check_data(world, data, findings);

  Log& log = call.log();
  for (const auto& [topic, text] : findings.facts) {
    if (!text.empty()) log.fact(topic, text);
  }
  log.line("\n{}\n", layout_of(world, resources, findings));
  const std::vector<std::string>& problems = findings.problems;
  for (const std::string& problem : problems) log.line("problem: {}", problem);
  if (problems.empty()) log.line("no problems found");
  call.answer(findings.json.with(
      Json::object({{"problems", Json::array({problems.begin(), problems.end()})}})));
  return Status::done;
}

}  // namespace

const Command kDoctor{"doctor", "[OPTIONS]",
                      "Find what would make a job slow or wrong on these nodes",
                      "srun --mpi=pmix --nodes 2 covey doctor --data images.h5", doctor_command};

}  // namespace covey
