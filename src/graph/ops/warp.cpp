#include "base/error.hpp"
#include "graph/call.hpp"
#include "graph/operation.hpp"
#include "graph/spatial_axes.hpp"
#include "kernels/ops.hpp"

namespace covey {
namespace {

/// Moves each image by the six numbers that op::Warp describes, which get no gradient.
class Warp final : public Operation {
 public:
  explicit Warp(const Declaration& d) : shape_(d.inputs[0]), layer_(d.layer) {
    constexpr std::array<std::string_view, 2> kModes{"nearest", "linear"};
    constexpr std::array<std::string_view, 4> kFills{"constant", "nearest", "reflect", "wrap"};
    if (shape_.rank() != 3 || d.inputs[1].size() != 6)
      d.reject("needs an image, and then the six numbers of its map");
    if (const Property* mode = d.find("mode")) is_linear_ = mode->choice(kModes) == 1;
    if (const Property* fill = d.find("fill")) fill_ = op::Warp::Fill(fill->choice(kFills));
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override { return tangent(call, x, x); }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    return {moved(call, x[1], dy, true)};
  }

  Tensor tangent(Call& call, const Tensors& x, const Tensors& tx) const override {
    return tx[0] ? moved(call, x[1], tx[0], false) : Tensor{};
  }

  Tensors curvature(const Call& /*call*/, const Tensors& /*x*/, const Tensors& /*tx*/,
                    const Tensor& /*dy*/) const override {
    return {};
  }

  std::string to_onnx(OnnxWriter& /*onnx*/) const override {
    refuse("layer {} warps outside training, which cannot be exported to ONNX", layer_);
  }

 private:
  Tensor moved(const Call& call, const Tensor& maps, const Tensor& x, bool is_transposed) const {
    return call.emit(op::Warp{call.batch.samples, as_image(shape_), fill_, is_linear_,
                              is_transposed, maps, x, call.like(x)});
  }

  Shape shape_;
  std::string layer_;
  op::Warp::Fill fill_ = op::Warp::Fill::constant;
  bool is_linear_ = false;
};

}  // namespace

namespace ops {

std::vector<OperationType> warp() {
  return {{"warp", Arity::pair, {"mode", "fill"}, make_operation<Warp>}};
}

}  // namespace ops
}  // namespace covey
