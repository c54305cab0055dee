#include "graph/sliding_window.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/ops.hpp"

namespace covey {
namespace {

constexpr std::array<std::string_view, 2> kPaddings{"valid", "same"};
constexpr std::array<std::string_view, 3> kAxisNames{"depth", "height", "width"};

/// A number for each axis, or one for all.
Shape lengths(const Property& value, int axes, Index least) {
  const std::vector<Property> given = value.list();
  if (given.size() != 1 && std::ssize(given) != axes) {
    value.reject(fmt::format("{} must be a number or [{}]", value.key,
                             fmt::join(std::span(kAxisNames).last(axes), ", ")));
  }
  Shape all;
  for (int axis = 0; axis < axes; ++axis) {
    all.append(given[axis % given.size()].integer(least, kMaxLength));
  }
  return all;
}

Shape reach_of(const SlidingWindow& w) {
  Shape reach;
  for (int axis = 0; axis < w.kernel.rank(); ++axis) {
    reach.append((w.kernel[axis] - 1) * w.dilation[axis] + 1);
  }
  return reach;
}

/// As in Keras, "same" puts an odd pixel last.
void read_padding(const Property& padding, SlidingWindow& w) {
  const int axes = w.kernel.rank();
  if (padding.kind != Property::Kind::text) {
    w.before = w.after = lengths(padding, axes, 0);
  } else if (kPaddings.at(padding.choice(kPaddings)) == "same") {
    const Shape reach = reach_of(w);
    for (int axis = 0; axis < axes; ++axis) {
      const Index last_start = (divide_up(w.in[axis], w.stride[axis]) - 1) * w.stride[axis];
      const Index missing = std::max<Index>(0, last_start + reach[axis] - w.in[axis]);
      w.before[axis] = missing / 2;
      w.after[axis] = missing - missing / 2;
    }
  }
}

/// Of a single pixel. A flat input counts as an image of one.
SlidingWindow smallest(const Declaration& d) {
  const Shape in = d.inputs.front().widened(d.spatial_axes + 1);
  const Shape ones = Shape::filled(in.rank() - 1, 1), zeros = Shape::filled(in.rank() - 1, 0);
  return {in, in, ones, ones, ones, zeros, zeros};
}

enum class UsualStride : std::uint8_t { one, kernel };

SlidingWindow read(const Declaration& d, UsualStride usual) {
  SlidingWindow w = smallest(d);
  const int axes = w.kernel.rank();
  w.kernel = lengths(d.required("kernel"), axes, 1);
  if (usual == UsualStride::kernel) w.stride = w.kernel;
  if (const Property* stride = d.find("stride")) w.stride = lengths(*stride, axes, 1);
  if (const Property* dilation = d.find("dilation")) w.dilation = lengths(*dilation, axes, 1);
  if (const Property* padding = d.find("padding")) read_padding(*padding, w);

  const Shape reach = reach_of(w);
  for (int axis = 0; axis < axes; ++axis) {
    const Index room = w.before[axis] + w.in[axis] + w.after[axis] - reach[axis];
    if (room < 0) {
      d.reject(
          fmt::format("has a {} window, larger than its {} input; pad it, or use larger images or "
                      "fewer strides",
                      fmt::join(reach, "x"), fmt::join(w.in.spatial(), "x")));
    }
    w.out[axis] = room / w.stride[axis] + 1;
  }
  return w;
}

/// `absent` is the length along an axis that a series does not have.
Extent extent_of(const Shape& lengths, Index absent = 1) {
  return {lengths.rank() > 1 ? lengths[0] : absent, lengths[lengths.rank() - 1]};
}

}  // namespace

SlidingWindow SlidingWindow::of_filters(const Declaration& d, Index channels) {
  SlidingWindow w = read(d, UsualStride::one);
  w.out = w.out.spatial().with(channels);
  return w;
}

SlidingWindow SlidingWindow::of_pool(const Declaration& d) {
  const SlidingWindow w = read(d, UsualStride::kernel);
  for (int axis = 0; axis < w.kernel.rank(); ++axis) {
    if (w.before[axis] > w.kernel[axis] / 2) d.reject("is padded by more than half its kernel");
  }
  return w;
}

SlidingWindow SlidingWindow::whole(const Declaration& d) {
  SlidingWindow w = smallest(d);
  w.out = w.kernel.with(w.in.channels());
  w.kernel = w.in.spatial();
  return w;
}

op::Sliding SlidingWindow::lowered(Index samples, Index groups) const {
  return {samples,
          as_image(in),
          as_image(out),
          {extent_of(kernel), extent_of(stride), extent_of(dilation), extent_of(before, 0)},
          groups};
}

OnnxWriter::Attributes SlidingWindow::onnx_attributes(OnnxWriter::Attributes more) const {
  std::vector<Index> pads(before.begin(), before.end());
  pads.insert(pads.end(), after.begin(), after.end());
  more["kernel_shape"] = std::vector(kernel.begin(), kernel.end());
  more["strides"] = std::vector(stride.begin(), stride.end());
  more["pads"] = pads;
  return more;
}

}  // namespace covey
