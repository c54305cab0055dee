#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "graph/term.hpp"

namespace covey::ops {
namespace {

/// Names a `state`, and what a training step is to leave in it. It only keeps that value:
/// `compile_gradient` writes it once the whole step has read the old one.
class Write final : public FlatOperation {
 public:
  explicit Write(const Declaration& d) : shape_(d.inputs[0]) {
    if (d.types[0] != "state" || !d.shared[1] || d.inputs[1] != shape_)
      d.reject("needs a state, and a value of its shape that is the same for all samples");
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return call.emit(op::copy(x[1], call.output()));
  }

  std::string to_onnx(OnnxWriter& onnx) const override { return onnx.input(1); }

 private:
  Shape shape_;
};

}  // namespace

std::vector<OperationType> write() {
  return {{"write", Arity::pair, {}, make_operation<Write>, true}};
}

}  // namespace covey::ops
