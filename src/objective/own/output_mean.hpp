#pragma once

#include <functional>
#include <stdexcept>

#include "graph/call.hpp"
#include "graph/operation.hpp"

namespace covey {

/// The node that ends a model's own loss or metric, which is one number for each sample. It leaves
/// those among the batch's scores, and lowers their mean if they are a loss.
class OutputMean final : public Operation {
 public:
  /// `with_place` gives a batch this node's state and scores.
  OutputMean(bool is_lowered, std::function<Batch(const Batch&)> with_place)
      : is_lowered_(is_lowered), with_place_(std::move(with_place)) {}

  static Index sums_of(Index samples) { return samples * op::LossSums::kCount; }

  Shape shape() const override { return {}; }
  Tensor forward(Call& /*call*/, const Tensors& /*x*/) const override { return {}; }
  Tensor tangent(Call& /*call*/, const Tensors& /*x*/, const Tensors& /*tx*/) const override {
    return {};
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& /*one*/) const override {
    const Batch batch = with_place_(call.batch);
    if (!is_lowered_ && !batch.scores) return {};
    const Tensor& y = x[0];
    const Tensor zeros =
        call.emit(op::Zero{call.scratch(y.size, y.type == Type::bf16 ? Type::f32 : y.type)});
    const Tensor dy = call.emit(op::Loss{.shape = {batch.samples, 1, 1},
                                         .term = op::Term::itself,
                                         .y = y,
                                         .targets = zeros,
                                         .state = batch.state,
                                         .dy = call.like(y),
                                         .sums = batch.scores});
    return is_lowered_ ? Tensors{dy} : Tensors{};
  }

  Tensors curvature(const Call& /*call*/, const Tensors& /*x*/, const Tensors& /*tx*/,
                    const Tensor& /*one*/) const override {
    return {};
  }
  std::string to_onnx(OnnxWriter& /*onnx*/) const override {
    throw std::logic_error("only the network is exported, not its loss");
  }

 private:
  bool is_lowered_;
  std::function<Batch(const Batch&)> with_place_;
};

}  // namespace covey
