#pragma once

#include "exchange/exchange.hpp"
#include "exchange/optimization.hpp"
#include "exchange/optimizer_state.hpp"
#include "graph/parameter_layout.hpp"
#include "kernels/update_rule.hpp"
#include "runtime/executable.hpp"

namespace covey {

/// Turns the gradients of all the portions of a batch, on all ranks, into one step of the
/// optimiser. Its arguments must outlive it.
class Updater {
 public:
  /// `accumulates` if a batch may have several portions. With `parts`, the programs have those, and
  /// announce no buckets. `statistics` are the layout's, for their average. Collective.
  Updater(const Device& device, const ParameterLayout& layout, Optimization optimization,
          bool accumulates, const std::optional<Parts>& parts, const Tensor& statistics);

  /// The numbers that a rank keeps for a layout: the parameters, their gradients, the optimiser's
  /// slots, and the sum over the portions.
  static Index numbers_kept(const ParameterLayout& layout, Index slots, bool accumulates) {
    return layout.size() + (1 + slots + (accumulates ? 1 : 0)) * layout.trained().size();
  }

  const Optimization& optimization() const { return optimization_; }
  Exchange& exchange() const { return *exchange_; }
  /// What the update reads: an op::Pace for each group.
  const Tensor& paces() const { return paces_.tensor(); }

  /// The slots have memory once the last portion of a step has been planned.
  void load(const SlotValues& values) const;
  /// On the chief. The average is written over a copy of the chief's `parameters`. Collective.
  std::vector<float> whole(op::Slot slot, std::span<const float> parameters) const;

  /// For the program of a portion. After the last one come the sums over the ranks and the update.
  std::unique_ptr<GradientSink> sink(bool is_last);

 private:
  class Sink;

  /// What this rank updates of one parameter.
  struct Piece {
    Index parameter;  ///< its place in the layout's list
    Range range;
  };
  using Pieces = std::vector<Piece>;

  /// Weights that lie side by side and are updated alike.
  struct Stretch {
    Range range;
    Index group;
    bool decays;
    Index norm;  ///< the place of the squared norm that clips it
  };

  Pieces pieces_of(const Exchange::Share& share) const;
  std::vector<Stretch> stretches() const;
  Tensor pace_of(Index group) const;

  void plan_accumulation(Range bucket, bool is_last, Sequence& sequence) const;
  void plan_after_portion(bool is_last, Sequence& sequence);
  void plan_update(const Exchange::Share& share, Sequence& sequence) const;
  void plan_penalties(const Pieces& pieces, Sequence& sequence) const;
  void plan_clipping_norms(const Exchange::Share& share, const Pieces& pieces,
                           Sequence& sequence) const;
  /// Turns f64 sums over this rank's share into sums over all the weights.
  void plan_totals(const Tensor& sums, Sequence& sequence) const;
  void plan_step(const Stretch& stretch, Range range, const Tensors& more_gradients,
                 Sequence& sequence) const;
  void plan_averages(const Exchange::Share& share, Sequence& sequence) const;
  void plan_trusted_steps(const Pieces& pieces, Sequence& sequence) const;
  void plan(const op::Op& operation, Sequence& sequence) const;

  const Device& device_;
  Backend& backend_;
  const ParameterLayout& layout_;
  Optimization optimization_;
  op::UpdateRule rule_;  ///< what the groups have in common
  /// Whether each portion is summed over the ranks before it is accumulated, as exactness needs.
  bool sums_each_portion_;
  std::unique_ptr<Exchange> exchange_;
  OptimizerState optimizer_state_;
  Buffer paces_, accumulated_;
  Tensor statistics_;
  Buffer average_statistics_;  ///< absent unless they are averaged
  /// That are clipped: each parameter's, or the whole gradient's and then those of its ranges.
  Buffer squared_norms_;
  Buffer tensor_norms_;  ///< LAMB's: the squared lengths of each parameter and of its direction
};

}  // namespace covey
