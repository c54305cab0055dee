#pragma once

#include "compile/network.hpp"
#include "compile/program.hpp"
#include "graph/call.hpp"

namespace covey {

/// Lets one node's rules write into a program.
class NodeCall final : public Call {
 public:
  /// `destination` is where the gradients of trained parameters go; if it is absent, they go to
  /// scratch memory like all others.
  NodeCall(Program& program, const Network& network, int index, const Batch& samples,
           Type activations, const Tensor& destination);

  const Node& node;
  const Operation& operation;
  std::span<const PlacedParameter> parameters;
  Activity activity;  ///< of what is emitted next

  Tensor scratch(Index size, Type type) const override;
  Tensor batch_sums(Index size) const override;
  Tensor constant(const std::vector<double>& values, Type type) const override;
  Tensor emit(const op::Op& kernel) const override;
  Tensor output() const override;
  Tensors gradients(const Tensors& x) const override;

 private:
  Program& program_;
  const ParameterLayout& layout_;
  Type activations_;
  Tensor destination_;
};

}  // namespace covey
