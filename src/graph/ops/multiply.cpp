#include <fmt/format.h>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

/// One of the two may be a gate: a value for each channel, which all the other's pixels share.
class Multiply final : public BilinearOperation {
 public:
  explicit Multiply(const Declaration& d)
      : image_(d.inputs[0].pixels() < d.inputs[1].pixels() ? 1 : 0), shape_(d.inputs[image_]) {
    const Shape& factor = d.inputs[1 - image_];
    if (factor != shape_ && (factor.pixels() > 1 || factor.channels() != shape_.channels())) {
      d.reject(fmt::format("cannot multiply {} by {}: it takes that shape, or {} values",
                           shape_text(shape_), shape_text(factor), shape_.channels()));
    }
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return product(call, x[image_], x[1 - image_]);
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Tensor &image = x[image_], &factor = x[1 - image_];
    Tensors dx(2);
    dx[1 - image_] = factor.size == image.size
                         ? product(call, dy, image)
                         : call.emit(op::SumOverPixels{call.batch.samples, shape_.channels(), dy,
                                                       image, call.like(factor)});
    dx[image_] = product(call, dy, factor);
    return dx;
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("Mul", {onnx.input(0, shape_.rank()), onnx.input(1, shape_.rank())});
  }

 private:
  Tensor product(const Call& call, const Tensor& image, const Tensor& factor) const {
    return call.emit(
        op::Multiply{call.batch.samples, shape_.channels(), image, factor, call.output()});
  }

  std::size_t image_;  ///< which input has the output's shape
  Shape shape_;
};

}  // namespace

std::vector<OperationType> multiply() {
  return {{"multiply", Arity::pair, {}, make_operation<Multiply>}};
}

}  // namespace covey::ops
