#include <algorithm>
#include <cmath>

#include "base/stopwatch.hpp"
#include "cli/doctor/checks.hpp"
#include "kernels/ops.hpp"

namespace covey {
namespace {

/// Multiplies square matrices of that side for about so long, and gives the operations a second.
double speed_of(Backend& backend, Index side, double seconds) {
  const Buffer x = backend.allocate(side * side, Type::f32),
               y = backend.allocate(side * side, Type::f32);
  const Kernel product =
      backend.compile(op::Dense{{side, side, side}, x.tensor(), x.tensor(), y.tensor()});
  product();
  backend.finish();
  int products = 0;
  const Stopwatch clock;
  for (; products == 0 || clock.seconds() < seconds; ++products) {
    product();
    backend.finish();
  }
  return 2 * std::pow(side, 3) * products / clock.seconds();
}

/// So large that a product takes a millisecond on some rank.
Index side_for(const Group& world, Backend& backend) {
  Index side = 128;
  while (side < 4096 && world.max(2 * std::pow(side, 3) / speed_of(backend, side, 0)) < 1e-3)
    side *= 2;
  return side;
}

}  // namespace

void check_pace(const Group& world, const RankResources& resources, Findings& findings) {
  constexpr double kTooSlow = 0.6;
  if (world.size() == 1) return;
  RankResources plain = resources;
  plain.settings = {};
  Log silent;
  const Device device = open_device(Group(), plain, silent);
  const Index side = side_for(world, *device.backend);

  // Only what lasts is a problem, so a slow rank is timed again, for longer.
  std::vector<double> speeds;
  double median = 0;
  bool is_slow = true;
  for (int tenths = 1; tenths < 10 && world.max(is_slow ? 1 : 0) > 0; tenths *= 2) {
    speeds.assign(world.size(), 0);
    speeds[world.rank()] = speed_of(*device.backend, side, tenths / 10.0) / 1e9;
    world.sum(speeds);
    std::vector<double> sorted = speeds;
    std::ranges::sort(sorted);
    median = sorted[sorted.size() / 2];
    is_slow = is_slow && speeds[world.rank()] < kTooSlow * median;
  }
  findings.note("pace",
                fmt::format("ranks multiply at {:.0f} to {:.0f} GFLOP/s", std::ranges::min(speeds),
                            std::ranges::max(speeds)),
                Json::object({{"gflops", Json::array({speeds.begin(), speeds.end()})}}));
  findings.add_from_any(
      world,
      is_slow ? fmt::format("rank {} is slower than the others, at {:.0f}% of their speed, and "
                            "would set the pace; look for other work there, or leave that node out",
                            world.rank(), 100 * speeds[world.rank()] / median)
              : "");
}

}  // namespace covey
