#include <fmt/format.h>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

/// A flat vector and a single pixel count as the same shape, and give a flat vector.
class Add final : public LinearOperation {
 public:
  explicit Add(const Declaration& d) {
    const Shape &first = d.inputs[0], &second = d.inputs[1];
    if (first.widened(second.rank()) != second.widened(first.rank())) {
      d.reject(fmt::format("cannot add {} to {}", shape_text(second), shape_text(first)));
    }
    shape_ = first.rank() < second.rank() ? first : second;
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override { return call.sum(x[0], x[1]); }

  Tensors backward(const Call& /*call*/, const Tensors& /*x*/, const Tensor& dy) const override {
    return {dy, dy};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("Add", {onnx.input(0, shape_.rank()), onnx.input(1, shape_.rank())});
  }

 private:
  Shape shape_;
};

}  // namespace

std::vector<OperationType> add() { return {{"add", Arity::pair, {}, make_operation<Add>}}; }

}  // namespace covey::ops
