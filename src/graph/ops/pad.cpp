#include "graph/onnx_writer.hpp"
#include "graph/resampling.hpp"
#include "graph/spatial_axes.hpp"

namespace covey::ops {
namespace {

/// With zeros.
class Pad final : public Resampling {
 public:
  explicit Pad(const Declaration& d)
      : Resampling(d), margins_(read_margins(d.required("padding"), axes())) {
    for (int axis = 0; axis < axes(); ++axis)
      out[axis] += margins_.before[axis] + margins_.after[axis];
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::vector<Index> pads;
    for (const Shape& margin : {margins_.before, margins_.after}) {
      pads.resize(pads.size() + 2);  // for the batch and the channels
      pads.insert(pads.end(), margin.begin(), margin.end());
    }
    return onnx.node("Pad", {onnx.input(0, in.rank()), onnx.integers("pads", pads)});
  }

 private:
  std::vector<Tap> taps(int axis, Index place) const override {
    return {{place - margins_.before[axis]}};
  }

  Margins margins_;
};

}  // namespace

std::vector<OperationType> pad() { return {{"pad", Arity::one, {"padding"}, make_operation<Pad>}}; }

}  // namespace covey::ops
