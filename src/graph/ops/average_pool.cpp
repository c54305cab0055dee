#include "graph/call.hpp"
#include "graph/operation.hpp"
#include "graph/sliding_window.hpp"

namespace covey::ops {
namespace {

/// Padding counts as zeros.
class AveragePool : public LinearOperation {
 public:
  explicit AveragePool(const Declaration& d) : window_(SlidingWindow::of_pool(d)) {}

  Shape shape() const override { return window_.out; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return call.emit(op::AveragePool{sliding(call), x[0], call.output()});
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    return {call.emit(op::AveragePoolBackward{sliding(call), dy, call.like(x[0])})};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("AveragePool", {onnx.input(0, shape().rank())},
                     window_.onnx_attributes({{"count_include_pad", Index{1}}}));
  }

 protected:
  explicit AveragePool(const SlidingWindow& window) : window_(window) {}

 private:
  op::Sliding sliding(const Call& call) const { return window_.lowered(call.batch.samples); }

  SlidingWindow window_;
};

class GlobalAveragePool final : public AveragePool {
 public:
  explicit GlobalAveragePool(const Declaration& d) : AveragePool(SlidingWindow::whole(d)) {}

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("GlobalAveragePool", {onnx.input(0, shape().rank())});
  }
};

}  // namespace

std::vector<OperationType> average_pool() {
  return {{"avg_pool", Arity::one, {"kernel", "stride", "padding"}, make_operation<AveragePool>},
          {"global_avg_pool", Arity::one, {}, make_operation<GlobalAveragePool>}};
}

}  // namespace covey::ops
