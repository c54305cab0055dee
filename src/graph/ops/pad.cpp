#include <algorithm>

#include "graph/onnx_writer.hpp"
#include "graph/resampling.hpp"
#include "graph/spatial_axes.hpp"

namespace covey::ops {
namespace {

enum class Mode : std::uint8_t { constant, reflect, edge, wrap };
constexpr std::array<std::string_view, 4> kModes{"constant", "reflect", "edge", "wrap"};

/// The modes are ONNX's and NumPy's, and the constant is zero.
class Pad final : public Resampling {
 public:
  explicit Pad(const Declaration& d)
      : Resampling(d), margins_(read_margins(d.required("padding"), axes())) {
    if (const Property* mode = d.find("mode")) mode_ = Mode(mode->choice(kModes));
    for (int axis = 0; axis < axes(); ++axis) {
      const Index widest = std::max(margins_.before[axis], margins_.after[axis]);
      if ((mode_ == Mode::reflect && widest >= in[axis]) ||
          (mode_ == Mode::wrap && widest > in[axis]))
        d.reject("has more padding than pixels to fill it with");
      out[axis] += margins_.before[axis] + margins_.after[axis];
    }
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::string x = onnx.input(0, in.rank());
    if (mode_ == Mode::wrap) return wrapped(onnx, x);
    std::vector<Index> pads;
    for (const Shape& margin : {margins_.before, margins_.after}) {
      pads.resize(pads.size() + 2);  // for the batch and the channels
      pads.insert(pads.end(), margin.begin(), margin.end());
    }
    return onnx.node("Pad", {x, onnx.integers("pads", pads)},
                     {{"mode", std::string(kModes[static_cast<int>(mode_)])}});
  }

 private:
  std::vector<Tap> taps(int axis, Index place) const override {
    const Index source = place - margins_.before[axis], last = in[axis] - 1;
    switch (mode_) {
      case Mode::reflect: return {{last - std::abs(last - std::abs(source))}};
      case Mode::edge: return {{std::clamp<Index>(source, 0, last)}};
      case Mode::wrap: return {{(source + in[axis]) % in[axis]}};
      case Mode::constant: break;
    }
    return {{source}};
  }

  /// The operator set that is written has no such mode yet.
  std::string wrapped(OnnxWriter& onnx, std::string x) const {
    for (int axis = 0; axis < axes(); ++axis) {
      std::vector<Index> sources(out[axis]);
      for (Index place = 0; place < out[axis]; ++place) sources[place] = taps(axis, place)[0].place;
      x = onnx.node("Gather", {x, onnx.integers("places", sources)}, {{"axis", Index{2} + axis}});
    }
    return x;
  }

  Margins margins_;
  Mode mode_ = Mode::constant;
};

}  // namespace

std::vector<OperationType> pad() {
  return {{"pad", Arity::one, {"padding", "mode"}, make_operation<Pad>}};
}

}  // namespace covey::ops
