#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "graph/sides.hpp"
#include "graph/term.hpp"

namespace covey::ops {
namespace {

/// The elements keep PyTorch's order, where the channel varies slowest.
class Reshape final : public LinearOperation {
 public:
  explicit Reshape(const Declaration& d)
      : in_(d.inputs.front()), out_(read_sides(d, d.required("shape"), kMostSampleAxes)) {
    if (out_.rank() == 0) d.reject("needs a shape of 1 to 4 numbers");
  }

  Shape shape() const override { return out_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return reshaped(call, x[0], in_, out_);
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {reshaped(call, dy, out_, in_)};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::vector<Index> sides{0};  // which keeps the batch
    for (const Index side : out_.channels_first()) sides.push_back(side);
    return onnx.node("Reshape", {onnx.input(0), onnx.integers("shape", sides)});
  }

 private:
  static Tensor reshaped(const Call& call, const Tensor& x, const Shape& from, const Shape& to) {
    if (from.channels() == to.channels()) return x;
    const Term flat =
        Term{&call, x, {Shape{from.pixels(), from.channels()}}}.transposed(Shape{1, 0});
    return flat.reshaped(Shape{to.channels(), to.pixels()}).transposed(Shape{1, 0}).tensor;
  }

  Shape in_, out_;
};

}  // namespace

std::vector<OperationType> reshape() {
  return {{"reshape", Arity::one, {"shape"}, make_operation<Reshape>}};
}

}  // namespace covey::ops
