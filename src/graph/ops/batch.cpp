// The operations that mix samples. They give what one process would give for the whole batch.
//
// Each rank has only a share of a shared value's gradient, as it has of a parameter's. So on the
// way back to the samples, the ranks add those up.

#include <numeric>
#include "base/bf16.hpp"
#include "base/error.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "graph/term.hpp"
#include "kernels/ops.hpp"

namespace covey {
namespace {

template <bool kMean>
class BatchSum final : public LinearOperation {
 public:
  explicit BatchSum(const Declaration& d) : shape_(d.inputs[0]) {}

  Shape shape() const override { return shape_; }
  bool is_shared(bool /*are_inputs*/) const override { return true; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return total(call, operand(call, x, 0).summed_to(call.form()).tensor).tensor;
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {total(call, dy).broadcast_to(call.operand_form(0)).tensor};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    if (kMean)
      return onnx.node("ReduceMean", {onnx.plain(0)},
                       {{"axes", std::vector<Index>{0}}, {"keepdims", Index{0}}});
    return onnx.node("ReduceSum", {onnx.plain(0), onnx.integers("axes", {0})},
                     {{"keepdims", Index{0}}});
  }

 private:
  static Term total(const Call& call, const Tensor& share) {
    return result(call, call.total(share)) *
           (kMean ? 1 / static_cast<double>(call.batch.all_samples()) : 1);
  }

  Shape shape_;
};

/// Each rank puts its samples among zeros, and the ranks add those up.
class BatchGather final : public LinearOperation {
 public:
  explicit BatchGather(const Declaration& d) : shape_{d.batch} {
    if (d.inputs[0].rank() == Shape::kMostAxes) d.reject("would have too many axes");
    for (const Index side : d.inputs[0]) shape_.append(side);
  }

  Shape shape() const override { return shape_; }
  bool is_shared(bool /*are_inputs*/) const override { return true; }

  Tensor forward(Call& call, const Tensors& x) const override {
    const Tensor all = call.emit(op::Zero{call.output()});
    call.emit(op::Map{x[0].size, {{x[0]}}, {}, {all.slice(mine(call))}});
    return call.total(all);
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Tensor all = call.total(dy);
    return {call.emit(op::Map{x[0].size, {in_order(all, mine(call))}, {}, {call.like(x[0])}})};
  }

  std::string to_onnx(OnnxWriter& onnx) const override { return onnx.plain(0); }

 private:
  Range mine(const Call& call) const {
    const Index each = shape_.size() / shape_[0];
    return {call.batch.first * each, (call.batch.first + call.batch.samples) * each};
  }

  /// It names the whole tensor, which is summed before it is read.
  static op::Map::Operand in_order(const Tensor& all, Range some) {
    op::Strides strides{.first = some.begin};
    strides.append(some.size(), 1);
    return {all, strides};
  }

  Shape shape_;
};

class BatchIndex final : public FlatOperation {
 public:
  explicit BatchIndex(const Declaration& /*d*/) {}

  Shape shape() const override { return {}; }

  Tensor forward(Call& call, const Tensors& /*x*/) const override {
    const Tensor y = call.output();
    if (y.type == Type::bf16 && call.batch.all_samples() > kWholeInBf16)
      refuse(
          "the model numbers its samples, which bf16 would round beyond {}; use --precision fp32",
          kWholeInBf16);
    std::vector<double> places(call.batch.samples);
    std::iota(places.begin(), places.end(), call.batch.first);
    return places.empty() ? y : call.constant(places, y.type);
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const std::string count = onnx.node("Cast", {onnx.node("Squeeze", {onnx.batch_size()})},
                                        {{"to", OnnxWriter::kFloat}});
    return onnx.node("Range", {onnx.scalar(0), count, onnx.scalar(1)});
  }
};

}  // namespace

namespace ops {

std::vector<OperationType> batch() {
  return {{"batch_sum", Arity::one, {}, make_operation<BatchSum<false>>},
          {"batch_mean", Arity::one, {}, make_operation<BatchSum<true>>},
          {"batch_gather", Arity::one, {}, make_operation<BatchGather>},
          {"batch_index", Arity::one, {}, make_operation<BatchIndex>}};
}

}  // namespace ops
}  // namespace covey
