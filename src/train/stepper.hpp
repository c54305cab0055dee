#pragma once

#include <algorithm>
#include <map>

#include "data/stream.hpp"
#include "exchange/exchange.hpp"
#include "formats/snapshot.hpp"
#include "runtime/feeder.hpp"

namespace covey {

/// The numbers that training changes, as flat vectors in the order of a ParameterLayout.
struct FlatState {
  std::vector<float> parameters;
  std::vector<std::vector<float>> slots;  ///< the optimiser's; none stands for zeros
};

/// Takes training steps. All its memory and kernels are made by the constructor, which is
/// collective, as is each step. Its arguments must outlive it.
class Stepper {
 public:
  Stepper(const Device& device, const Model& model, const ParameterLayout& layout,
          const SampleStream& stream, const TrainSettings& settings);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  const Network& network() const { return network_; }
  /// The most samples that this rank works on at a time.
  Index capacity() const { return capacity_; }

  /// Collective, with the same state on all ranks.
  void load(const FlatState& state);
  /// Any rank may call this alone, between steps.
  FlatState state() const;
  /// Gives all ranks the chief's running statistics, which differ under --batch-norm local.
  /// Collective.
  void share_statistics();

  /// Queues a step, counted from 0. At most two may be queued and not yet collected.
  void queue(Index step, double rate, Timeline* timeline = nullptr);
  /// Waits for the oldest queued step, and returns this rank's share of its scores.
  Tally collect();

 private:
  /// A batch's parts differ in their size, and in whether the update follows.
  using PartKind = std::pair<Index, bool>;

  Index part_count(Range batch) const { return std::min(settings_.accumulate, batch.size()); }
  Range part_of(Range batch, Index i) const { return batch.part(i, settings_.accumulate); }
  Range my_share(Range part) const { return part.part(device_.group.rank(), device_.group.size()); }
  PlanOptions plan_options(Index part_size) const;
  void plan();
  Sequence compile(const Program& program, bool is_last);
  void accumulate(Range bucket, bool is_last, Sequence& sequence);

  const Device& device_;
  Backend& backend_;
  const SampleStream& stream_;
  const TrainSettings& settings_;
  Index capacity_;

  std::unique_ptr<Exchange> exchange_;
  Buffer fixed_, accumulated_, step_state_, scores_, arena_;
  Network network_;
  Feeder feeder_;
  Outbox step_state_outbox_;
  Inbox scores_inbox_;
  std::map<Index, Program> programs_;  ///< by the size of the part
  std::map<PartKind, Sequence> sequences_;
};

}  // namespace covey
