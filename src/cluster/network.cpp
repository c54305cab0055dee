#include "cluster/network.hpp"

#include <algorithm>
#include <vector>

#include "base/stopwatch.hpp"

namespace covey {
namespace {

double seconds_to_sum(const Group& group, std::size_t count) {
  constexpr double kBudget = 0.3;
  constexpr std::size_t kFewest = 3;  // the first may include making connections
  constexpr std::size_t kMost = 1000;
  std::vector<float> zeros(count);
  std::vector<double> times;
  const Stopwatch spent;
  while (group.max(spent.seconds()) < kBudget ? times.size() < kMost : times.size() < kFewest) {
    const Stopwatch once;
    group.start(Collective::sum, zeros.data(), count, Type::f32).wait();
    times.push_back(once.seconds());
  }
  std::ranges::sort(times);
  return group.max(times[times.size() / 2]);
}

}  // namespace

NetworkSpeed measure_network(const Group& group) {
  constexpr std::size_t kLarge = 2 << 20;
  return {.latency = seconds_to_sum(group, 1),
          .bandwidth = kLarge * sizeof(float) / seconds_to_sum(group, kLarge)};
}

}  // namespace covey
