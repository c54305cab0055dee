#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

/// Works out a side of -1 from the number of values.
Shape read_shape(const Declaration& d) {
  const Property& given = d.required("shape");
  const std::vector<Property> sides = given.list();
  if (sides.empty() || sides.size() > 4) given.reject("shape must have 1 to 4 numbers");
  Shape wanted;
  for (const Property& side : sides) wanted.append(side.integer(-1, kMaxValues));
  if (std::ranges::count(wanted, 0) > 0 || std::ranges::count(wanted, -1) > 1) {
    given.reject("the sides of shape must be above 0, but for one that may be -1");
  }

  const auto values = d.inputs.front().size<double>();
  Shape shape;
  for (const Index side : wanted) {
    shape.append(side > 0 ? side : static_cast<Index>(values / -wanted.size<double>()));
  }
  if (shape.size<double>() != values) {
    d.reject(fmt::format("cannot make [{}] of its {} values", fmt::join(wanted, ", "),
                         shape_text(d.inputs.front())));
  }
  return shape;
}

/// The elements keep PyTorch's order, where the channel varies slowest.
class Reshape final : public LinearOperation {
 public:
  explicit Reshape(const Declaration& d) : in_(d.inputs.front()), out_(read_shape(d)) {}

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
    const Tensor flat = call.transposed(x, from.pixels(), from.channels());
    return call.transposed(flat, to.channels(), to.pixels());
  }

  Shape in_, out_;
};

}  // namespace

std::vector<OperationType> reshape() {
  return {{"reshape", Arity::one, {"shape"}, make_operation<Reshape>}};
}

}  // namespace covey::ops
