#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "graph/term.hpp"

namespace covey::ops {
namespace {

/// In PyTorch's order, where the channel varies slowest.
class Flatten final : public LinearOperation {
 public:
  explicit Flatten(const Declaration& d) : in_(d.inputs.front()) {}

  Shape shape() const override { return Shape{in_.size()}; }
  Reordering reordering() const override { return Reordering::caused; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return transposed(call, x[0], in_.pixels(), in_.channels());
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {transposed(call, dy, in_.channels(), in_.pixels())};
  }

  std::string to_onnx(OnnxWriter& onnx) const override { return onnx.input(0, 1); }

 private:
  static Tensor transposed(const Call& call, const Tensor& x, Index rows, Index columns) {
    return call.memory_order
               ? x
               : Term{&call, x, {Shape{rows, columns}}}.transposed(Shape{1, 0}).tensor;
  }

  Shape in_;
};

}  // namespace

std::vector<OperationType> flatten() {
  return {{"flatten", Arity::one, {}, make_operation<Flatten>}};
}

}  // namespace covey::ops
