#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "kernels/pointwise.hpp"

namespace covey::ops {
namespace {

using op::Function;

/// Arithmetic on the channels of each pixel. To the kernels, each is a sample with one channel.
struct Rows {
  const Emitter& emitter;
  Index count, length;

  Tensor mapped(const op::Pointwise& function, const Tensor& x) const {
    return emitter.emit(op::Activate{function, x, emitter.like(x)});
  }
  Tensor negated(const Tensor& x) const { return mapped({Function::scale, -1}, x); }

  /// The factor is shaped as x, or has a value for each row.
  Tensor times(const Tensor& x, const Tensor& factor) const {
    return emitter.emit(op::Multiply{count, 1, x, factor, emitter.like(x)});
  }

  Tensor dot(const Tensor& x, const Tensor& y) const {
    return emitter.emit(op::SumOverPixels{count, 1, x, y, emitter.scratch(count, x.type)});
  }

  Tensor largest(const Tensor& x) const {
    const op::Sliding whole{count, {.width = length}, {}, {.kernel = {.width = length}}};
    return emitter.emit(
        op::MaxPool{whole, x, emitter.scratch(count, x.type), emitter.scratch(count, Type::i32)});
  }

  /// -a (b . c)
  Tensor less(const Tensor& a, const Tensor& b, const Tensor& c) const {
    return times(a, negated(dot(b, c)));
  }
};

/// Over the channels of each pixel. It saves its output y.
class Softmax final : public Operation {
 public:
  explicit Softmax(const Declaration& d) : shape_(d.inputs.front()) {}

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    const Rows rows = rows_of(call);
    const Tensor ones = rows.mapped({Function::decay}, call.emit(op::Zero{call.output()}));
    const Tensor below = call.sum(x[0], rows.times(ones, rows.negated(rows.largest(x[0]))));
    const Tensor shares = rows.mapped({Function::decay}, below);
    return call.saved =
               rows.times(shares, rows.mapped({Function::reciprocal}, rows.dot(shares, ones)));
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {derivative(call, call.saved, dy)};
  }

  // The Jacobian is symmetric.
  Tensor tangent(Call& call, const Tensors& /*x*/, const Tensors& tx) const override {
    return call.also_saved = derivative(call, call.saved, tx[0]);
  }

  Tensors curvature(const Call& call, const Tensors& /*x*/, const Tensors& /*tx*/,
                    const Tensor& dy) const override {
    const Tensor &y = call.saved, &ty = call.also_saved;
    return {call.sum(derivative(call, ty, dy), rows_of(call).less(y, ty, dy))};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("Softmax", {onnx.input(0)}, {{"axis", Index{1}}});
  }

 private:
  Rows rows_of(const Call& call) const {
    return {call, call.batch.samples * shape_.pixels(), shape_.channels()};
  }

  /// a (v - y . v)
  Tensor derivative(const Call& call, const Tensor& a, const Tensor& v) const {
    const Rows rows = rows_of(call);
    return call.sum(rows.times(a, v), rows.less(a, call.saved, v));
  }

  Shape shape_;
};

}  // namespace

std::vector<OperationType> softmax() {
  return {{"softmax", Arity::one, {}, make_operation<Softmax>}};
}

}  // namespace covey::ops
