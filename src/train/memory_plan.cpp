#include "train/memory_plan.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/memory_use.hpp"
#include "base/text.hpp"
#include "exchange/updater.hpp"
#include "objective/joint_loss.hpp"
#include "run/optimizer_settings.hpp"

namespace covey {
namespace {

/// What the fullest rank needs, with each batch taken in some number of portions. The kernels'
/// workspaces are left out, so that nothing is refused that could run.
class Needs {
 public:
  Needs(const Device& device, const Problem& problem, const TrainSettings& settings,
        const SampleStream& stream, const std::optional<Parts>& parts)
      : device_(device),
        problem_(problem),
        samples_(stream.samples()),
        slots_(std::ssize(optimization_of(settings).slots())),
        batch_(stream.batch_sizes().front()),
        parts_(parts),
        sharers_(device.exchange == ExchangeKind::shared
                     ? device.group.max(device.group.node().size())
                     : 1),
        shards_(device.exchange == ExchangeKind::allreduce || (parts && sharers_ == 1)
                    ? 1
                    : device.group.size()) {}

  MemoryPlan plan(Index portions, bool recompute) const {
    const Network network = Network::unallocated(problem_.graph, problem_.layout);
    MemoryPlan plan{CompileOptions::of(*device_.backend)};
    Batch training{.samples = samples(portions), .training = true};
    if (parts_) training.parts = Parts(parts_->largest().size());
    if (problem_.validation)
      plan.scratch_bytes = compile_forward(network, {training.samples}, plan.options).arena_bytes;
    plan.options.recompute = recompute;
    const JointLoss loss(problem_.outputs(), problem_.graph);
    plan.scratch_bytes += compile_gradient(network, training, loss, plan.options).arena_bytes;
    return plan;
  }

  double bytes(Index portions, const MemoryPlan& plan) const {
    const Index trained = problem_.layout.trained().size();
    const Index state = slots_ * trained;
    const Index numbers = Updater::numbers_kept(problem_.layout, slots_, portions > 1) -
                          (trained - trained / sharers_) - (state - state / shards_) +
                          (parts_ ? trained : 0);
    return static_cast<double>(plan.scratch_bytes +
                               numbers * size_of(device_.backend->traits().parameters) +
                               3 * samples(portions) * streamed_row_bytes());
  }

  /// The ranks of a node draw on one memory, so those with fewer samples leave more to the others.
  double mean_bytes(Index portions, MemoryPlan plan) const {
    plan.scratch_bytes = plan.scratch_bytes * divide_up(batch_, portions) /
                         (samples(portions) * device_.group.size());
    return bytes(portions, plan);
  }

  /// The fewest portions, more than `these`, with which it stays within `room`.
  std::optional<Index> more_portions(Index these, bool recompute, double room) const {
    const auto more = std::views::iota(std::min(these, batch_) + 1, batch_ + 1);
    const auto fitting = std::ranges::partition_point(
        more, [&](Index portions) { return bytes(portions, plan(portions, recompute)) > room; });
    return fitting == more.end() ? std::nullopt : std::optional(*fitting);
  }

 private:
  Index samples(Index portions) const {
    const Index portion = divide_up(batch_, portions);
    return parts_ ? divide_up(portion, parts_->count()) * parts_->largest().size()
                  : divide_up(portion, device_.group.size());
  }

  /// The host uses rows that are in memory where they lie.
  std::size_t streamed_row_bytes() const {
    std::size_t bytes = 0;
    bool are_streamed = !device_.backend->traits().on_host;
    for (const Dataset& some : samples_.all_fields()) {
      bytes += some.inputs.row_bytes() + (some.targets ? some.targets.row_bytes() : 0);
      are_streamed = are_streamed || some.inputs.reader || some.targets.reader;
    }
    return are_streamed ? bytes : 0;
  }

  const Device& device_;
  const Problem& problem_;
  const SampleSet& samples_;
  Index slots_;
  Index batch_;
  const std::optional<Parts>& parts_;
  Index sharers_;  ///< of one copy of the weights
  Index shards_;   ///< of the optimiser's state
};

/// What the rank with the least room may still allocate.
struct Room {
  explicit Room(const Device& device) {
    const std::optional<std::size_t> own = device.backend->room();
    is_on_gpu = own.has_value();
    const auto least = [&](int sharers) {
      const double mine =
          own ? static_cast<double>(*own) : device.host_memory.bytes / sharers - private_memory();
      return std::max(0.0, -device.group.max(-mine));
    };
    share = least(device.host_memory.ranks);
    most = least(device.group.node().size());
  }

  /// A GPU's room is what is left beside the workspaces. The host's must also hold those, and the
  /// copy that a checkpoint is written from.
  double comfortable() const { return is_on_gpu ? share : 0.75 * share; }

  bool is_on_gpu = false;
  double share = 0;
  double most = 0;  ///< if the other groups on its node need nothing
};

std::string advice(const Needs& needs, const Room& room, Index portions, Recompute recompute) {
  const bool may_recompute = recompute != Recompute::off;
  if (!may_recompute && needs.bytes(portions, needs.plan(portions, true)) <= room.comfortable())
    return "--recompute on would fit";
  if (const auto more = needs.more_portions(portions, may_recompute, room.comfortable()))
    return fmt::format("--accumulate {} would fit", *more);
  return room.is_on_gpu ? "no --accumulate would fit, so use a larger GPU or --device cpu"
                        : "no --accumulate would fit, so ask for more memory, or start fewer ranks "
                          "on each node";
}

}  // namespace

MemoryPlan plan_to_fit(const Device& device, const Problem& problem, const SampleStream& stream,
                       const TrainSettings& settings, const std::optional<Parts>& parts) {
  const Room room(device);
  const Needs needs(device, problem, settings, stream, parts);
  const Index portions = settings.accumulate;
  MemoryPlan plan = needs.plan(portions, device.recompute == Recompute::on);
  if (device.recompute == Recompute::automatic && needs.bytes(portions, plan) > room.comfortable())
    plan = needs.plan(portions, true);
  const double needed =
      room.is_on_gpu ? needs.bytes(portions, plan) : needs.mean_bytes(portions, plan);
  if (needed <= room.most) return plan;
  throw AgreedError(
      Status::usage,
      fmt::format("training needs {} on each rank{} has room for {}; {}", bytes_text(needed),
                  room.is_on_gpu ? "'s GPU, which" : ", whose share of the job's memory",
                  bytes_text(room.most), advice(needs, room, portions, device.recompute)));
}

}  // namespace covey
