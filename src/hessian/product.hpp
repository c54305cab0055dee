#pragma once

#include <functional>
#include <optional>

#include "compile/network.hpp"
#include "data/cover.hpp"
#include "hessian/sum_of_shares.hpp"
#include "kernels/update_rule.hpp"
#include "objective/joint_loss.hpp"
#include "objective/objective.hpp"
#include "runtime/exactness.hpp"
#include "runtime/executable.hpp"
#include "runtime/feeder.hpp"

namespace covey {

/// Multiplies vectors by the Hessian of a network's mean loss over a data set, in
/// evaluation mode. The products are exact up to rounding. Each sample is on exactly one rank, and
/// the sums over batches and ranks are float64. A network that takes patches has the windows that
/// cover the data for its samples.
///
/// A vector holds the chosen layers in the model's order, each as its weight and then its bias, in
/// PyTorch's layouts and without gaps. All calls that are not const are collective. The device and
/// the data must outlive it; of the network it keeps a copy.
class HessianProduct {
 public:
  struct Scope {
    std::vector<std::string> layers;  ///< empty for all that are trainable
    Index batch = 128;    ///< how many samples a rank takes at a time, and a network may mix
    Exactness exactness;  ///< whose parts are those of all the samples
  };

  /// One tensor's place in a vector.
  struct Segment {
    std::string name;  ///< "conv1.weight"
    std::string layer;
    Range range;
  };

  HessianProduct(const Device& device, const Network& network, const Outputs& outputs,
                 const SampleSet& data, const Scope& scope);
  HessianProduct(const HessianProduct&) = delete;
  HessianProduct& operator=(const HessianProduct&) = delete;

  Index size() const { return segments_.back().range.end; }
  const std::vector<Segment>& segments() const { return segments_; }
  /// Logs how the ranks share the parts, if it is exact.
  void tell_of_parts(Log& log) {
    if (parts_) covey::tell_of_parts(group_, *parts_, all_windows(), 1, log);
  }

  /// Sets `product` on every rank from `vector`, which must be the same on all; both have size().
  /// Before each batch it asks `interrupted(the fraction of this rank's samples that is done)`,
  /// and if that comes true on any rank, all return false and leave `product` alone.
  bool multiply(std::span<const double> vector, std::span<double> product,
                const std::function<bool(double)>& interrupted);
  std::vector<double> multiply(std::span<const double> vector);

 private:
  void choose_layers(const std::vector<std::string>& names);
  void copy_parameters(const Network& from);
  /// One for each of the losses.
  std::vector<op::StepState> states_of(const JointLoss& loss) const;
  void compile(const Device& device, JointLoss& loss, std::span<const op::StepState> states);

  Network network() const;
  /// The sums over some of this rank's windows, and then how many were done.
  std::vector<double> sums_over(Range windows, const std::function<bool(double)>& interrupted);
  /// Of the product of the first windows.
  std::uint32_t trial();
  Index all_windows() const { return cover_.count(); }

  /// Calls `visit(index in the backend's layout, index in a vector)` for each chosen parameter.
  template <class Visit>
  void for_each_value(Visit visit) const;

  const Group& group_;
  Backend& backend_;
  Cover cover_;
  std::optional<Parts> parts_;
  std::vector<Range> stretches_;  ///< of the windows of all samples, that are summed by themselves
  Range share_;                   ///< all of those
  Index batch_;
  Graph graph_;  ///< in which the chosen layers are the trainable ones
  std::optional<ParameterLayout> layout_;
  std::vector<Segment> segments_;

  Buffer weights_, fixed_, direction_, sums_, state_;
  std::optional<Feeder> feeder_;
  std::map<Index, std::size_t> variants_;  ///< by the size of the batch
  Executable executable_;
  Kernel zero_sums_;
  std::optional<SumOfShares> total_;
};

}  // namespace covey
