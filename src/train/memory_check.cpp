#include "train/memory_check.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/compile.hpp"
#include "exchange/updater.hpp"
#include "objective/task_loss.hpp"

namespace covey {

std::size_t scratch_bytes(const Backend& backend, const Problem& problem, Index samples) {
  const Network network = Network::unallocated(problem.graph, problem.layout);
  const CompileOptions options = CompileOptions::of(backend);
  const Batch training{.samples = samples, .training = true};
  return compile_forward(network, {samples}, options).arena_bytes +
         compile_gradient(network, training, TaskLoss(problem.task(), problem.graph.input()),
                          options)
             .arena_bytes;
}

void require_memory(const Device& device, const Problem& problem, const SampleStream& stream,
                    const TrainSettings& settings) {
  Backend& backend = *device.backend;
  const std::optional<std::size_t> my_room = backend.room();
  if (!my_room) return;
  const double room = -device.group.max(-static_cast<double>(*my_room));

  const Index batch = stream.batch(0).size();
  const auto needed = [&](Index parts) {
    const Index samples = divide_up(divide_up(batch, parts), device.group.size());
    const Index numbers = Updater::numbers_kept(problem.layout, update_rule(settings), parts > 1);
    const std::size_t streamed =
        problem.train.inputs.row_bytes() + problem.train.targets.row_bytes();
    return static_cast<double>(scratch_bytes(backend, problem, samples) +
                               numbers * size_of(backend.traits().parameters) +
                               2 * samples * streamed);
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
