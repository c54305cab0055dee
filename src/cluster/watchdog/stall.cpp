#include "cluster/watchdog/stall.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <iterator>
#include <vector>

#include "base/text.hpp"

namespace covey {
namespace {

constexpr double kFileSystemPatience = 30 * 60;
constexpr std::string_view kRemedy =
    "The same command again continues a run from its last checkpoint; "
    "--stall-timeout sets how long to wait";

template <class Predicate>
std::vector<Sighting> those(std::span<const Sighting> ranks, Predicate predicate) {
  std::vector<Sighting> found;
  std::ranges::copy_if(ranks, std::back_inserter(found), predicate);
  return found;
}

/// "rank 0 on n1, ranks 4-7 on n2", cut short where a large job would fill the screen.
std::string ranks_text(std::span<const Sighting> ranks) {
  constexpr std::size_t kMostRuns = 8;
  std::vector<std::string> runs;
  while (!ranks.empty() && runs.size() < kMostRuns) {
    const Sighting& first = ranks.front();
    int length = 1;
    while (length < std::ssize(ranks) && ranks[length].rank == first.rank + length &&
           ranks[length].host == first.host) {
      ++length;
    }
    runs.push_back(length == 1 ? fmt::format("rank {} on {}", first.rank, first.host)
                               : fmt::format("ranks {}-{} on {}", first.rank,
                                             first.rank + length - 1, first.host));
    ranks = ranks.subspan(length);
  }
  if (!ranks.empty()) runs.push_back(fmt::format("and {} more", ranks.size()));
  return fmt::format("{}", fmt::join(runs, ", "));
}

}  // namespace

std::string phase_text(const Vitals& vitals) {
  constexpr std::array kNames{"starting",   "loading", "training",
                              "evaluating", "saving",  "running the program"};
  const char* name = kNames.at(static_cast<std::size_t>(vitals.phase));
  return vitals.step > 0 ? fmt::format("{} at step {}", name, vitals.step) : name;
}

std::optional<std::string> find_missing(std::span<const Sighting> ranks, double limit) {
  const auto longest = std::ranges::max_element(ranks, {}, &Sighting::silent);
  if (longest == ranks.end() || longest->silent < limit) return std::nullopt;
  // Ranks that were lost together sent their last heartbeats at different times.
  const auto missing = those(ranks, [&](const Sighting& rank) { return rank.silent >= limit / 2; });
  return fmt::format(
      "no heartbeat for {} from {}, last seen {}; rank {} is {}. A process was killed or stopped, "
      "or its node or network failed. {}",
      duration_text(longest->silent), ranks_text(missing), phase_text(longest->vitals),
      ranks.front().rank, phase_text(ranks.front().vitals), kRemedy);
}

std::optional<std::string> find_crashed(std::span<const Sighting> ranks, double limit) {
  const auto crashed = those(ranks, [&](const Sighting& rank) {
    return rank.vitals.crash != 0 && rank.vitals.suspicious >= limit;
  });
  if (crashed.empty()) return std::nullopt;
  const Vitals& first = crashed.front().vitals;
  return fmt::format(
      "{} crashed while {}: {}. {}With --stall-timeout 0 a crash leaves a core dump instead",
      ranks_text(crashed), phase_text(first), strsignal(first.crash),
      first.crash == SIGBUS ? "The data file may have shrunk, or /dev/shm may be full. " : "");
}

std::optional<std::string> find_frozen(std::span<const Sighting> ranks, double limit) {
  const auto frozen = those(ranks, [&](const Sighting& rank) {
    const double floor = rank.vitals.is_output_full ? 0 : kFileSystemPatience;
    return !rank.vitals.waiting && rank.vitals.still >= std::max(limit, floor);
  });
  if (frozen.empty()) return std::nullopt;
  const Vitals& first = frozen.front().vitals;
  return fmt::format("{} froze for {} while {}. {}. {}", ranks_text(frozen),
                     duration_text(first.still), phase_text(first),
                     first.is_output_full ? "Nothing reads its output"
                                          : "A file system or a device may hang there",
                     kRemedy);
}

std::optional<std::string> find_deadlock(std::span<const Sighting> ranks, double limit) {
  const auto stuck = [&](const Sighting& rank) {
    return rank.vitals.waiting && rank.vitals.still >= limit && rank.vitals.crash == 0;
  };
  if (ranks.empty() || !std::ranges::all_of(ranks, stuck)) return std::nullopt;
  // Those that have waited longest may only have finished a job of their own.
  const Sighting& last =
      *std::ranges::min_element(ranks, {}, [](const Sighting& rank) { return rank.vitals.still; });
  return fmt::format(
      "nothing has moved for {}; the last to begin waiting was {}, while {}. A rank did not start, "
      "or a link or a device failed; `covey doctor` checks those. {}",
      duration_text(last.vitals.still), ranks_text({&last, 1}), phase_text(last.vitals), kRemedy);
}

}  // namespace covey
