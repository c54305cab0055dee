#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"
#include "graph/sides.hpp"

namespace covey::ops {
namespace {

/// NumPy's `x.reshape(split).transpose(axes).reshape(shape)` of a sample whose channels come last,
/// as they do in memory. So without `axes` it moves nothing.
class Rearrange final : public LinearOperation {
 public:
  explicit Rearrange(const Declaration& d) : in_(d.inputs.front()), split_(in_), out_(in_) {
    if (const Property* split = d.find("split")) split_ = read_sides(d, *split, Shape::kMostAxes);
    if (const Property* shape = d.find("shape")) out_ = read_sides(d, *shape, kMostSampleAxes);
    axes_ = read_axes(d.find("axes"), split_.rank());

    // Each turn brings one more axis to its place, by rotating it and all after it to the front.
    std::vector<Index> order(split_.rank());
    std::iota(order.begin(), order.end(), 0);
    const auto size_of = [&](auto first, auto last) {
      return std::accumulate(first, last, Index{1}, [&](Index size, Index axis) {
        return size * split_[static_cast<int>(axis)];
      });
    };
    for (auto place = order.begin(); const Index axis : axes_) {
      const auto found = std::find(place, order.end(), axis);
      turns_.push_back({size_of(place, found), size_of(found, order.end())});
      std::rotate(place++, found, order.end());
    }
  }

  Shape shape() const override { return out_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    Tensor y = x[0];
    for (const auto [rows, columns] : turns_) y = call.transposed(y, rows, columns);
    return y;
  }

  Tensors backward(const Call& call, const Tensors& /*x*/, const Tensor& dy) const override {
    Tensor dx = dy;
    for (auto turn = turns_.rbegin(); turn != turns_.rend(); ++turn) {
      dx = call.transposed(dx, turn->columns, turn->rows);
    }
    return {dx};
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const auto reshaped = [&](const std::string& x, const Shape& sample) {
      std::vector<Index> sides{0};  // which keeps the batch
      sides.insert(sides.end(), sample.begin(), sample.end());
      return onnx.node("Reshape", {x, onnx.integers("shape", sides)});
    };
    const std::string split = reshaped(onnx.channels_last(onnx.input(0), in_.rank()), split_);
    return onnx.channels_first(reshaped(onnx.transposed(split, axes_), out_), out_.rank());
  }

 private:
  struct Turn {
    Index rows, columns;
  };

  Shape in_, split_, axes_, out_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<OperationType> rearrange() {
  return {{"rearrange", Arity::one, {"split", "axes", "shape"}, make_operation<Rearrange>}};
}

}  // namespace covey::ops
