#include "train/memory_check.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "train/plan.hpp"
#include "train/schedule.hpp"

namespace covey {

std::size_t pass_bytes(const Backend& backend, const Model& model, const ParameterLayout& layout,
                       Index samples) {
  PlanOptions options{
      .samples = samples, .activations = backend.traits().activations, .lag = backend.traits().lag};
  const std::size_t validation = scratch_bytes(model, layout, options);
  options.training = options.backward = true;
  return validation + scratch_bytes(model, layout, options);
}

void require_memory(const Device& device, const Model& model, const ParameterLayout& layout,
                    const SampleStream& stream, const TrainSettings& settings) {
  Backend& backend = *device.backend;
  const std::optional<std::size_t> my_room = backend.room();
  if (!my_room) return;
  const double room = -device.group.max(-static_cast<double>(*my_room));

  const Index batch = stream.batch(0).size();
  const auto needed = [&](Index parts) {
    const Index samples = divide_up(divide_up(batch, parts), device.group.size());
    // Beside each trained weight: its gradient, the optimiser's state, and the sum over the parts.
    const Index companions = 1 + update_rule(settings).slots() + (parts > 1 ? 1 : 0);
    const Index parameters = layout.size() + companions * layout.trained().size();
    const Index streamed_pixels = 2 * samples * model.input().size();
    return static_cast<double>(pass_bytes(backend, model, layout, samples) +
                               parameters * size_of(backend.traits().parameters) +
                               streamed_pixels * size_of(stream.data().images.type));
  };
  if (needed(settings.accumulate) <= room) return;

  const auto more_parts = std::views::iota(std::min(settings.accumulate, batch) + 1, batch + 1);
  const auto fitting =
      std::ranges::partition_point(more_parts, [&](Index parts) { return needed(parts) > room; });
  throw AgreedError(
      Status::usage,
      fmt::format("training needs {} on each rank's GPU, which has room for {}; {}",
                  bytes_text(needed(settings.accumulate)), bytes_text(room),
                  fitting != more_parts.end()
                      ? fmt::format("--accumulate {} would fit", *fitting)
                      : "no --accumulate would fit, so use a larger GPU or --device cpu"));
}

}  // namespace covey
