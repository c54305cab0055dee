#include <fmt/ranges.h>

#include "graph/onnx_writer.hpp"
#include "graph/resampling.hpp"
#include "graph/spatial_axes.hpp"

namespace covey::ops {
namespace {

/// `like` is a `size` that a model file has taken from another layer.
class Crop final : public Resampling {
 public:
  explicit Crop(const Declaration& d) : Resampling(d) {
    if (d.attributes.items.size() != 1) d.reject("needs one of 'cropping', 'size' and 'like'");
    const Property& given = d.attributes.items.front();
    const Margins margins = given.key == "cropping" ? read_margins(given, axes())
                                                    : around(d, read_lengths(given, axes(), 1));
    first_ = margins.before;
    for (int axis = 0; axis < axes(); ++axis) {
      out[axis] -= margins.before[axis] + margins.after[axis];
      if (out[axis] > 0) continue;
      d.reject(fmt::format("leaves nothing of its {} input", fmt::join(in.spatial(), "x")));
    }
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::vector<Index> ends, which;
    for (int axis = 0; axis < axes(); ++axis) {
      ends.push_back(first_[axis] + out[axis]);
      which.push_back(2 + axis);
    }
    return onnx.node(
        "Slice", {onnx.input(0, in.rank()), onnx.integers("starts", {first_.begin(), first_.end()}),
                  onnx.integers("ends", ends), onnx.integers("axes", which)});
  }

 private:
  /// The margins that leave this size in the middle. An odd pixel goes last.
  Margins around(const Declaration& d, const Shape& size) const {
    Margins margins;
    for (int axis = 0; axis < axes(); ++axis) {
      const Index spare = in[axis] - size[axis];
      if (spare < 0) {
        d.reject(fmt::format("cannot cut {} out of {}", fmt::join(size, "x"),
                             fmt::join(in.spatial(), "x")));
      }
      margins.before.append(spare / 2);
      margins.after.append(spare - spare / 2);
    }
    return margins;
  }

  std::vector<Tap> taps(int axis, Index place) const override { return {{first_[axis] + place}}; }

  Shape first_;  ///< the first place that is kept on each axis
};

}  // namespace

std::vector<OperationType> crop() {
  return {{"crop", Arity::one, {"cropping", "size", "like"}, make_operation<Crop>}};
}

}  // namespace covey::ops
