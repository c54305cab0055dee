#include "train/device.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/cpu/cpu.hpp"
#include "kernels/reference/reference.hpp"

namespace covey {
namespace {

std::string layout_text(const Group& group, const Placement& placement) {
  const bool even = placement.fewest_threads == placement.most_threads;
  return fmt::format("{} on {}, {}{}{}", counted(group.size(), "rank"),
                     counted(placement.nodes, "node"),
                     even ? "" : fmt::format("{} to ", placement.fewest_threads),
                     counted(placement.most_threads, "thread"), group.size() > 1 ? " each" : "");
}

std::unique_ptr<Backend> open_backend(const DeviceSettings& settings, int threads) {
  if (settings.device == "cuda") refuse("no GPU was found: this Covey was built without CUDA");
  if (settings.precision != "fp32") refuse("--precision {} needs a GPU", settings.precision);
  if (settings.exchange == "nccl") refuse("--exchange nccl needs a GPU for each rank");
  return settings.device == "reference" ? make_reference_backend() : make_cpu_backend(threads);
}

}  // namespace

Seat take_seat(const Group& world, const DeviceSettings& settings, Log& log) {
  Seat seat{settings, place_ranks(world, settings.threads)};
  for (const std::string& warning : seat.placement.warnings) log.warn(warning);
  log.fact("ranks", layout_text(world, seat.placement));
  return seat;
}

Device open_device(const Group& group, const Seat& seat, Log& log) {
  Device device{.group = group, .threads = seat.placement.threads};
  group.agree([&] { device.backend = open_backend(seat.settings, device.threads); });
  device.sums = make_mpi_sums(*device.backend, group);
  log.fact("device", device.backend->traits().description);
  return device;
}

Device open_device(const Group& group, const DeviceSettings& settings, Log& log) {
  return open_device(group, take_seat(group, settings, log), log);
}

}  // namespace covey
