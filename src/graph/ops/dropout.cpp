#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

class Dropout final : public LinearOperation {
 public:
  explicit Dropout(const Declaration& d)
      : shape_(d.inputs.front()), rate_(d.required("rate").real()) {
    if (rate_ < 0 || rate_ >= 1) d.reject("needs a rate of at least 0 and below 1");
  }

  Shape shape() const override { return shape_; }
  Reordering reordering() const override { return Reordering::passes; }

  Tensor forward(Call& call, const Tensors& x) const override { return masked(call, x[0]); }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {masked(call, dy)};
  }

  std::string to_onnx(OnnxWriter& onnx) const override { return onnx.input(0); }

 private:
  Tensor masked(const Call& call, const Tensor& x) const {
    const Batch& batch = call.batch;
    if (!batch.training || rate_ == 0) return x;
    return call.emit(op::Dropout{batch.samples, rate_, call.random, batch.draws, x, call.output()});
  }

  Shape shape_;
  double rate_;
};

}  // namespace

std::vector<OperationType> dropout() {
  return {{"dropout", Arity::one, {"rate"}, make_operation<Dropout>}};
}

}  // namespace covey::ops
