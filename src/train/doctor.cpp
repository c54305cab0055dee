#include "train/doctor.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "cluster/cores.hpp"
#include "cluster/pmix_bridge.hpp"
#include "cluster/world.hpp"
#include "report/table.hpp"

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

std::vector<Seat> gather_seats(const Group& world, const Seat& mine) {
  const auto hosts = world.gather_all(mine.host);
  const auto cores = world.gather_all(mine.cores);
  const auto threads = world.gather_all(std::to_string(mine.threads));
  const auto gpus = world.gather_all(mine.gpus);
  std::vector<Seat> seats(world.size());
  for (int r = 0; r < world.size(); ++r) {
    seats[r] = {hosts[r], cores[r], std::stoi(threads[r]), gpus[r]};
  }
  return seats;
}

std::string seats_table(const std::vector<Seat>& seats) {
  std::vector<Row> rows{{"rank", "host", "cores", "threads", "GPUs"}};
  for (int rank = 0; const Seat& seat : seats) {
    rows.push_back(
        {std::to_string(rank++), seat.host, seat.cores, std::to_string(seat.threads), seat.gpus});
  }
  return table_text(rows, rows.front().size());
}

Json to_json(const std::vector<std::string>& texts) {
  return Json::array({texts.begin(), texts.end()});
}

}  // namespace

Checkup examine(const Group& world, const DeviceSettings& settings) {
  const Placement placement = place_ranks(world, settings.threads);
  const Seat mine{host_name(), ranges_text(placement.cores), placement.threads};
  Checkup checkup{.launcher = std::string(launcher_name(world_launch().launcher)),
                  .mpi = mpi_name(),
                  .backends = {"cpu", "reference"},
                  .nodes = placement.nodes,
                  .seats = gather_seats(world, mine),
                  .problems = placement.warnings};
  if (4 * placement.fewest_threads < 3 * placement.most_threads) {
    checkup.problems.push_back(fmt::format(
        "ranks have {} to {} threads but equal work, so the slowest sets the pace; give each node "
        "as many ranks, and each rank as many cores",
        placement.fewest_threads, placement.most_threads));
  }
  if (world.size() > 1) checkup.network = measure_network(world);
  return checkup;
}

void describe(const Checkup& checkup, Log& log) {
  log.fact("ranks", fmt::format("{} on {}", counted(std::ssize(checkup.seats), "rank"),
                                counted(checkup.nodes, "node")));
  log.fact("launch", checkup.launcher);
  log.fact("mpi", checkup.mpi + (pmix_is_bridged() ? ", through Covey's PMIx bridge" : ""));
  log.fact("built", fmt::format("{}", fmt::join(checkup.backends, ", ")));
  if (checkup.network) {
    log.fact("network",
             fmt::format("all-reduce latency {:.1f} us, bandwidth {}/s",
                         1e6 * checkup.network->latency, bytes_text(checkup.network->bandwidth)));
  }
  log.line("\n{}\n", seats_table(checkup.seats));
  for (const std::string& problem : checkup.problems) log.line("problem: {}", problem);
  if (checkup.problems.empty()) log.line("no problems found");
}

Json to_json(const Checkup& checkup) {
  std::vector<Json> layout;
  for (int rank = 0; const Seat& seat : checkup.seats) {
    layout.push_back(Json::object({{"rank", rank++},
                                   {"host", seat.host},
                                   {"cores", seat.cores},
                                   {"threads", seat.threads},
                                   {"gpus", seat.gpus}}));
  }
  const auto& network = checkup.network;
  return Json::object(
      {{"ranks", checkup.seats.size()},
       {"nodes", checkup.nodes},
       {"launcher", checkup.launcher},
       {"mpi", checkup.mpi},
       {"backends", to_json(checkup.backends)},
       {"layout", Json::array(layout)},
       {"latency_us", network ? Json(1e6 * network->latency) : Json()},
       {"bandwidth_mb_per_second", network ? Json(network->bandwidth / 1e6) : Json()},
       {"problems", to_json(checkup.problems)}});
}

}  // namespace covey
