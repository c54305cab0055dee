#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/resampling.hpp"
#include "graph/spatial_axes.hpp"

namespace covey::ops {
namespace {

// These are ONNX's words, and the first of each is the default in both.
enum class Mode : std::uint8_t { nearest, linear };
constexpr std::array<std::string_view, 2> kModes{"nearest", "linear"};
enum class Coordinates : std::uint8_t { half_pixel, pytorch_half_pixel, align_corners, asymmetric };
constexpr std::array<std::string_view, 4> kCoordinates{"half_pixel", "pytorch_half_pixel",
                                                       "align_corners", "asymmetric"};
enum class Rounding : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };
constexpr std::array<std::string_view, 4> kRoundings{"round_prefer_floor", "round_prefer_ceil",
                                                     "floor", "ceil"};

template <class Choice>
Choice chosen(const Property* word, std::span<const std::string_view> names) {
  return word != nullptr ? Choice(word->choice(names)) : Choice{};
}

/// By default as PyTorch's with align_corners=False: a pixel's value lies at its centre. `like` is
/// a `size` that a model file has taken from another layer.
class Resize final : public Resampling {
 public:
  explicit Resize(const Declaration& d)
      : Resampling(d),
        mode_(chosen<Mode>(d.find("mode"), kModes)),
        coordinates_(chosen<Coordinates>(d.find("coordinates"), kCoordinates)),
        rounding_(chosen<Rounding>(d.find("rounding"), kRoundings)) {
    const Property* size = d.find("size") != nullptr ? d.find("size") : d.find("like");
    if (size == nullptr) {
      read_scales(d);
    } else if (d.find("scale") != nullptr ||
               (d.find("like") != nullptr && d.find("like") != size)) {
      d.reject("needs just one of 'scale', 'size' and 'like'");
    } else {
      out = read_lengths(*size, axes(), 1).with(in.channels());
    }
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const std::string x = onnx.input(0, in.rank());
    OnnxWriter::Names inputs{x, "", ""};
    if (scales_.empty()) {
      const std::string front = onnx.node(
          "Slice",
          {onnx.node("Shape", {x}), onnx.integers("starts", {0}), onnx.integers("ends", {2})});
      const std::string sides = onnx.integers("sizes", {out.begin(), out.end() - 1});
      inputs.push_back(onnx.node("Concat", {front, sides}, {{"axis", Index{0}}}));
    } else {
      Array scales{{2 + scales_.size()}, {1, 1}};
      scales.values.insert(scales.values.end(), scales_.begin(), scales_.end());
      inputs.back() = onnx.constant("scales", scales);
    }
    return onnx.node(
        "Resize", inputs,
        {{"mode", std::string(name_of(mode_, kModes))},
         {"coordinate_transformation_mode", std::string(name_of(coordinates_, kCoordinates))},
         {"nearest_mode", std::string(name_of(rounding_, kRoundings))}});
  }

 private:
  void read_scales(const Declaration& d) {
    for (int axis = 0; const Property& given : per_axis(d.required("scale"), axes())) {
      const double scale = scales_.emplace_back(given.real());
      const double side = std::floor(static_cast<double>(in[axis]) * scale);
      if (side < 1 || side > kMaxValues) given.reject("scale must leave a pixel, and not too many");
      out[axis++] = static_cast<Index>(side);
    }
  }

  /// Where a place of the output lies in the input.
  double source_of(int axis, double place) const {
    const auto from = static_cast<double>(in[axis]), to = static_cast<double>(out[axis]);
    const auto shrunk = [&](double x) {
      return scales_.empty() ? x * from / to : x / scales_[axis];
    };
    if (coordinates_ == Coordinates::asymmetric) return shrunk(place);
    if (to == 1 && coordinates_ != Coordinates::half_pixel) return 0;
    if (coordinates_ == Coordinates::align_corners) return place * (from - 1) / (to - 1);
    return shrunk(place + 0.5) - 0.5;
  }

  double rounded(double source) const {
    switch (rounding_) {
      case Rounding::round_prefer_floor: return std::ceil(source - 0.5);
      case Rounding::round_prefer_ceil: return std::floor(source + 0.5);
      case Rounding::floor: return std::floor(source);
      case Rounding::ceil: break;
    }
    return std::ceil(source);
  }

  std::vector<Tap> taps(int axis, Index place) const override {
    const double source = std::clamp(source_of(axis, static_cast<double>(place)), 0.0,
                                     static_cast<double>(in[axis] - 1));
    if (mode_ == Mode::nearest) return {{static_cast<Index>(rounded(source))}};
    const auto before = static_cast<Index>(source);
    const double beyond = source - static_cast<double>(before);
    return {{before, 1 - beyond}, {before + 1, beyond}};
  }

  Mode mode_;
  Coordinates coordinates_;
  Rounding rounding_;
  std::vector<double> scales_;  ///< empty if the size was given
};

std::unique_ptr<Operation> make_upsample(const Declaration& d) {
  read_lengths(d.required("scale"), spatial_input(d).rank() - 1, 1);  // which must be whole
  return std::make_unique<Resize>(d);
}

}  // namespace

std::vector<OperationType> resize() {
  return {{"upsample", Arity::one, {"scale", "mode"}, make_upsample},
          {"resize",
           Arity::one,
           {"scale", "size", "like", "mode", "coordinates", "rounding"},
           make_operation<Resize>}};
}

}  // namespace covey::ops
