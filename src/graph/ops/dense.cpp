#include <fmt/format.h>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/filters.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

class Dense final : public BilinearOperation {
 public:
  explicit Dense(const Declaration& d) : in_(d.inputs.front().size()) {
    if (d.inputs.front().pixels() > 1) {
      d.reject(fmt::format("gets a {} image; put flatten or global_avg_pool before it",
                           shape_text(d.inputs.front())));
    }
    out_ = d.required("units").integer(1, kMaxLength);
    filters_ = read_filters(d, out_, Shape{in_});
  }

  Shape shape() const override { return Shape{out_}; }
  std::vector<Parameter> parameters() const override { return filters_; }
  Index multiply_adds() const override { return in_ * out_; }
  Reordering reordering() const override { return Reordering::absorbed; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return call.emit(op::Dense{product(call), x[0], x[1], {call.output(), bias_in(x)}});
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Tensors dx = call.gradients(x);
    call.emit(op::DenseBackwardWeights{product(call), x[0], dy, dx[1], bias_in(dx)});
    call.emit(op::DenseBackwardData{product(call), dy, x[1], dx[0]});
    return dx;
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("Gemm", onnx.with_parameters(onnx.input(0, 1)), {{"transB", Index{1}}});
  }

 private:
  op::Product product(const Call& call) const { return {call.batch.samples, in_, out_}; }

  Index in_, out_ = 0;
  std::vector<Parameter> filters_;
};

}  // namespace

std::vector<OperationType> dense() {
  return {{"dense", Arity::one, {"units", "bias", "init", "trainable"}, make_operation<Dense>}};
}

}  // namespace covey::ops
