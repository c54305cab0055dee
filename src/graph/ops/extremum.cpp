#include <fmt/format.h>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "kernels/pointwise.hpp"

namespace covey::ops {
namespace {

/// The larger or the smaller of two values, and the first where they are equal. It picks one
/// without rounding it, however far off the other is. It saves by how much the second wins.
template <bool kLarger>
class Extremum final : public Operation {
 public:
  explicit Extremum(const Declaration& d) {
    const Shape &first = d.inputs[0], &second = d.inputs[1];
    if (first.widened(second.rank()) != second.widened(first.rank())) {
      d.reject(fmt::format("cannot compare {} with {}", shape_text(first), shape_text(second)));
    }
    shape_ = first.rank() < second.rank() ? first : second;
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    call.saved = call.sum(x[kLarger ? 1 : 0], negated(call, x[kLarger ? 0 : 1]));
    return picked(call, x);
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    return {where_first(call, dy), where_second(call, dy)};
  }

  Tensor tangent(Call& call, const Tensors& /*x*/, const Tensors& tx) const override {
    return picked(call, tx);
  }

  Tensors curvature(const Call& /*call*/, const Tensors& /*x*/, const Tensors& /*tx*/,
                    const Tensor& /*dy*/) const override {
    return {};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node(kLarger ? "Max" : "Min",
                     {onnx.input(0, shape_.rank()), onnx.input(1, shape_.rank())});
  }

 private:
  static Tensor negated(const Call& call, const Tensor& x) {
    return call.emit(op::Activate{{op::Function::scale, -1}, x, call.output()});
  }

  /// x where the second wins, and zero elsewhere.
  static Tensor where_second(const Call& call, const Tensor& x) {
    if (!x) return x;
    return call.emit(op::ActivateBackward{{op::Function::relu}, call.saved, x, call.output()});
  }

  static Tensor where_first(const Call& call, const Tensor& x) {
    return x ? call.sum(x, negated(call, where_second(call, x))) : x;
  }

  static Tensor picked(const Call& call, const Tensors& x) {
    const Tensor first = where_first(call, x[0]);
    return call.sum(first, where_second(call, x[1]));
  }

  Shape shape_;
};

}  // namespace

std::vector<OperationType> extremum() {
  return {{"maximum", Arity::pair, {}, make_operation<Extremum<true>>},
          {"minimum", Arity::pair, {}, make_operation<Extremum<false>>}};
}

}  // namespace covey::ops
