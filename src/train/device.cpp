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

Device open_device(const Group& group, const DeviceSettings& settings, Log& log) {
  const Placement placement = place_ranks(group, settings.threads);
  Device device{.group = group, .threads = placement.threads};
  group.agree([&] { device.backend = open_backend(settings, placement.threads); });
  device.sums = make_mpi_sums(*device.backend, group);

  for (const std::string& warning : placement.warnings) log.warn(warning);
  log.fact("ranks", layout_text(group, placement));
  log.fact("device", device.backend->traits().description);
  return device;
}

}  // namespace covey
