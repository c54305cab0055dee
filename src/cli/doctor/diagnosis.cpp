#include "cli/doctor/diagnosis.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "cli/doctor/gpu_trial.hpp"
#include "cluster/launch/cores.hpp"
#include "cluster/launch/pmix_bridge.hpp"
#include "cluster/launch/world.hpp"

namespace covey {
namespace {

std::string ranges_text(const CoreSet& cores) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

std::vector<RankLayout> gather_layout(const Group& world, const RankLayout& mine) {
  const auto hosts = world.gather_all(mine.host);
  const auto cores = world.gather_all(mine.cores);
  const auto threads = world.gather_all(std::to_string(mine.threads));
  const auto gpus = world.gather_all(mine.gpus);
  std::vector<RankLayout> layout(world.size());
  for (int r = 0; r < world.size(); ++r) {
    layout[r] = {hosts[r], cores[r], std::stoi(threads[r]), gpus[r]};
  }
  return layout;
}

std::string layout_table(const std::vector<RankLayout>& layout) {
  std::vector<Row> rows{{"rank", "host", "cores", "threads", "GPUs"}};
  for (int rank = 0; const RankLayout& place : layout) {
    rows.push_back({std::to_string(rank++), place.host, place.cores, std::to_string(place.threads),
                    place.gpus});
  }
  return table_text(rows, rows.front().size());
}

Json to_json(const std::vector<std::string>& texts) {
  return Json::array({texts.begin(), texts.end()});
}

/// The ordinal, and as much of the UUID as tells GPUs apart in `nvidia-smi -L`.
std::string gpu_text(const GpuPlacement& gpus) {
  return gpus.plugin != nullptr ? fmt::format("{} ({:.8})", gpus.ordinal, gpus.uuid) : "none";
}

void examine_gpus(const Group& world, const RankResources& resources, Diagnosis& diagnosis) {
  std::vector<std::string>& problems = diagnosis.problems;
  problems.insert(problems.end(), resources.gpus.warnings.begin(), resources.gpus.warnings.end());
  diagnosis.gpu = resources.gpus.missing;
  if (resources.gpus.plugin == nullptr) {
    if (resources.settings.device == DeviceKind::cuda) problems.push_back(resources.gpus.missing);
    return;
  }
  try {
    const GpuTrial trial = try_gpus(world, resources);
    diagnosis.gpu = fmt::format("{}; a training step differs from the CPU's by {:.1e}",
                                trial.backend, trial.difference);
    if (trial.agrees()) return;
    problems.push_back(fmt::format(
        "the GPUs' step should be within {:.0e} of the CPU's; train with --device cpu, and run "
        "jobs/gpu-check.sh to see which kernel is wrong",
        trial.limit));
  } catch (const AgreedError& error) {
    problems.emplace_back(error.what());
  }
}

}  // namespace

Diagnosis examine(const Group& world, const DeviceSettings& settings) {
  Log silent;
  const RankResources resources = claim_resources(world, settings, silent);
  const CoreShare& placement = resources.placement;
  const RankLayout mine{host_name(), ranges_text(placement.cores), placement.threads,
                        gpu_text(resources.gpus)};
  Diagnosis diagnosis{.launcher = std::string(launcher_name(world_launch().launcher)),
                      .mpi = mpi_name(),
                      .backends = {"cpu", "reference"},
                      .nodes = placement.nodes,
                      .layout = gather_layout(world, mine),
                      .problems = placement.warnings};
  if (4 * placement.fewest_threads < 3 * placement.most_threads) {
    diagnosis.problems.push_back(fmt::format(
        "ranks have {} to {} threads but equal work, so the slowest sets the pace; give each node "
        "as many ranks, and each rank as many cores",
        placement.fewest_threads, placement.most_threads));
  }
  if (world.size() > 1) diagnosis.network = measure_network(world);
  if (has_cuda_plugin()) diagnosis.backends.emplace_back("cuda");
  examine_gpus(world, resources, diagnosis);
  return diagnosis;
}

void describe(const Diagnosis& diagnosis, Log& log) {
  log.fact("ranks", fmt::format("{} on {}", counted(std::ssize(diagnosis.layout), "rank"),
                                counted(diagnosis.nodes, "node")));
  log.fact("launch", diagnosis.launcher);
  log.fact("mpi", diagnosis.mpi + (pmix_is_bridged() ? ", through Covey's PMIx bridge" : ""));
  log.fact("built", fmt::format("{}", fmt::join(diagnosis.backends, ", ")));
  if (!diagnosis.gpu.empty()) log.fact("gpu", diagnosis.gpu);
  if (diagnosis.network) {
    log.fact("network", fmt::format("all-reduce latency {:.1f} us, bandwidth {}/s",
                                    1e6 * diagnosis.network->latency,
                                    bytes_text(diagnosis.network->bandwidth)));
  }
  log.line("\n{}\n", layout_table(diagnosis.layout));
  for (const std::string& problem : diagnosis.problems) log.line("problem: {}", problem);
  if (diagnosis.problems.empty()) log.line("no problems found");
}

Json to_json(const Diagnosis& diagnosis) {
  std::vector<Json> layout;
  layout.reserve(diagnosis.layout.size());
  for (int rank = 0; const RankLayout& place : diagnosis.layout) {
    layout.push_back(Json::object({{"rank", rank++},
                                   {"host", place.host},
                                   {"cores", place.cores},
                                   {"threads", place.threads},
                                   {"gpus", place.gpus}}));
  }
  const auto& network = diagnosis.network;
  return Json::object(
      {{"ranks", diagnosis.layout.size()},
       {"nodes", diagnosis.nodes},
       {"launcher", diagnosis.launcher},
       {"mpi", diagnosis.mpi},
       {"backends", to_json(diagnosis.backends)},
       {"gpu", diagnosis.gpu},
       {"layout", Json::array(layout)},
       {"latency_us", network ? Json(1e6 * network->latency) : Json()},
       {"bandwidth_mb_per_second", network ? Json(network->bandwidth / 1e6) : Json()},
       {"problems", to_json(diagnosis.problems)}});
}

}  // namespace covey
