#include <algorithm>

#include "graph/onnx_writer.hpp"
#include "graph/resampling.hpp"
#include "graph/spatial_axes.hpp"

namespace covey::ops {
namespace {

constexpr std::array<std::string_view, 2> kModes{"nearest", "linear"};

/// As PyTorch's with align_corners=False: a pixel's value lies at its centre.
class Upsample final : public Resampling {
 public:
  explicit Upsample(const Declaration& d)
      : Resampling(d), scale_(read_lengths(d.required("scale"), axes(), 1)) {
    if (const Property* mode = d.find("mode")) mode_ = kModes.at(mode->choice(kModes));
    for (int axis = 0; axis < axes(); ++axis) out[axis] *= scale_[axis];
  }

  // Pixel centres are ONNX's default too, and lie nearest to the pixels that PyTorch repeats.
  std::string to_onnx(OnnxWriter& onnx) const override {
    Array scales{{static_cast<std::size_t>(2 + axes())}, {1, 1}};
    for (const Index scale : scale_) scales.values.push_back(static_cast<float>(scale));
    return onnx.node("Resize", {onnx.input(0, in.rank()), "", onnx.constant("scales", scales)},
                     {{"mode", std::string(mode_)}});
  }

 private:
  std::vector<Tap> taps(int axis, Index place) const override {
    if (mode_ == "nearest") return {{place / scale_[axis]}};
    const double centre = (static_cast<double>(place) + 0.5) / static_cast<double>(scale_[axis]);
    const double source = std::clamp(centre - 0.5, 0.0, static_cast<double>(in[axis] - 1));
    const auto before = static_cast<Index>(source);
    const double beyond = source - static_cast<double>(before);
    return {{before, 1 - beyond}, {before + 1, beyond}};
  }

  Shape scale_;
  std::string_view mode_ = kModes.front();
};

}  // namespace

std::vector<OperationType> upsample() {
  return {{"upsample", Arity::one, {"scale", "mode"}, make_operation<Upsample>}};
}

}  // namespace covey::ops
