// The first node of every graph: it gathers, distorts and normalises the batch's samples.
#include "graph/call.hpp"
#include "graph/normalization.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

class Input final : public LinearOperation {
 public:
  explicit Input(const Declaration& d) {
    const Property& sides = d.required("shape");
    if (sides.items.size() > 4) sides.reject("shape has more than three spatial axes");
    for (const Property& side : sides.items) shape_.append(side.integer(1, kMaxValues));
    normalization_ = read_normalization(d.attributes, shape_.channels());
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& /*x*/) const override {
    const Batch& batch = call.batch;
    return call.emit(op::AssembleBatch{batch.samples, as_image(shape_), batch.divisor,
                                       normalization_.mean, normalization_.deviation, batch.inputs,
                                       batch.draws, call.output()});
  }

  Tensors backward(const Call& /*call*/, const Tensors& /*x*/,
                   const Tensor& /*dy*/) const override {
    return {};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const auto& [mean, deviation] = normalization_;
    std::string x = onnx.input(0);
    if (mean != std::vector(mean.size(), 0.0)) {
      x = onnx.node("Sub", {x, onnx.constant("mean", per_channel(mean))});
    }
    if (deviation != std::vector(deviation.size(), 1.0)) {
      x = onnx.node("Div", {x, onnx.constant("std", per_channel(deviation))});
    }
    return x;
  }

 private:
  Array per_channel(const std::vector<double>& values) const {
    Array array{std::vector<std::size_t>(shape_.rank(), 1), {values.begin(), values.end()}};
    array.dims.front() = values.size();
    return array;
  }

  Shape shape_;
  Normalization normalization_;
};

}  // namespace

std::vector<OperationType> input() {
  return {{"input", Arity::none, {"shape", "mean", "std"}, make_operation<Input>}};
}

}  // namespace covey::ops
