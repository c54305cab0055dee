#include "train/memory_check.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/compile.hpp"
#include "exchange/updater.hpp"
#include "objective/task_loss.hpp"

namespace covey {

std::size_t scratch_bytes(const Backend& backend, const Problem& problem, Index samples,
                          const std::optional<Parts>& parts) {
  const Network network = Network::unallocated(problem.graph, problem.layout);
  const CompileOptions options = CompileOptions::of(backend);
  Batch training{.samples = samples, .training = true};
  if (parts) training.parts = Parts(parts->largest().size());
  return compile_forward(network, {samples}, options).arena_bytes +
         compile_gradient(network, training, TaskLoss(problem.task(), problem.graph.input()),
                          options)
             .arena_bytes;
}

void require_memory(const Device& device, const Problem& problem, const SampleStream& stream,
                    const TrainSettings& settings, const std::optional<Parts>& parts) {
  Backend& backend = *device.backend;
  const std::optional<std::size_t> my_room = backend.room();
  if (!my_room) return;
  const double room = -device.group.max(-static_cast<double>(*my_room));

  const Index batch = stream.batch(0).size();
  const auto needed = [&](Index portions) {
    const Index portion = divide_up(batch, portions);
    const Index samples = parts ? divide_up(portion, parts->count()) * parts->largest().size()
                                : divide_up(portion, device.group.size());
    const Index inbox = parts ? problem.layout.trained().size() : 0;
    const Index numbers =
        Updater::numbers_kept(problem.layout, update_rule(settings), portions > 1) + inbox;
    const std::size_t streamed =
        problem.train.inputs.row_bytes() + problem.train.targets.row_bytes();
    return static_cast<double>(scratch_bytes(backend, problem, samples, parts) +
                               numbers * size_of(backend.traits().parameters) +
                               2 * samples * streamed);
  };
  if (needed(settings.accumulate) <= room) return;

  const auto more_portions = std::views::iota(std::min(settings.accumulate, batch) + 1, batch + 1);
  const auto fitting = std::ranges::partition_point(
      more_portions, [&](Index portions) { return needed(portions) > room; });
  throw AgreedError(
      Status::usage,
      fmt::format("training needs {} on each rank's GPU, which has room for {}; {}",
                  bytes_text(needed(settings.accumulate)), bytes_text(room),
                  fitting != more_portions.end()
                      ? fmt::format("--accumulate {} would fit", *fitting)
                      : "no --accumulate would fit, so use a larger GPU or --device cpu"));
}

}  // namespace covey
