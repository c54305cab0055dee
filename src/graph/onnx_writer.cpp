#include "graph/onnx_writer.hpp"

#include <algorithm>
#include <numeric>

namespace covey {
namespace {

/// The axes from `first` on, and then those before it.
Shape rotated(int rank, int first) {
  Shape axes;
  while (axes.rank() < rank) axes.append((first + axes.rank()) % rank);
  return axes;
}

}  // namespace

std::string OnnxWriter::affine(const std::string& x, const Shape& sample) {
  const Names names = with_parameters(x);
  const Shape dims = Shape{sample.channels()}.widened(sample.rank()).channels_first();
  const std::string along_channels = integers("shape", {dims.begin(), dims.end()});
  const std::string product = node("Mul", {x, node("Reshape", {names[1], along_channels})});
  return node("Add", {product, node("Reshape", {names[2], along_channels})});
}

std::string OnnxWriter::transposed(const std::string& x, const Shape& axes) {
  if (std::ranges::is_sorted(axes)) return x;
  std::vector<Index> order{0};
  for (const Index axis : axes) order.push_back(axis + 1);
  return node("Transpose", {x}, {{"perm", order}});
}

std::string OnnxWriter::plain(std::size_t which) {
  const Form given = input_form(which);
  return given.is_shared ? input(which) : channels_last(input(which), given.shape.rank());
}

std::string OnnxWriter::from_plain(const std::string& x) {
  return form().is_shared ? x : channels_first(x, form().shape.rank());
}

std::string OnnxWriter::aligned(std::size_t which) {
  const Form given = input_form(which);
  const int has = given.shape.rank(), rank = form().shape.rank();
  if (form().is_shared || (given.is_shared && has == 0)) return input(which);
  if (!given.is_shared && (has >= rank || has == 1)) return input(which, rank);
  std::vector<Index> axes(rank - has + (given.is_shared ? 1 : 0));
  std::iota(axes.begin(), axes.end(), axis_of(given, 0));
  return channels_first(node("Unsqueeze", {plain(which), integers("axes", axes)}), rank);
}

std::string OnnxWriter::reshaped(const std::string& x, const Form& form) {
  require_fixed_shapes();
  std::vector<Index> sides(form.is_shared ? 0 : 1);  // a zero keeps the batch
  for (const Index side : form.shape) sides.push_back(side);
  return node("Reshape", {x, integers("shape", sides)});
}

std::string OnnxWriter::expanded(const std::string& x, const Form& form) {
  require_fixed_shapes();
  const std::string sides = integers("shape", {form.shape.begin(), form.shape.end()});
  return node(
      "Expand",
      {x, form.is_shared ? sides : node("Concat", {batch_size(), sides}, {{"axis", Index{0}}})});
}

std::string OnnxWriter::channels_last(const std::string& x, int rank) {
  return transposed(x, rotated(rank, 1));
}

std::string OnnxWriter::channels_first(const std::string& x, int rank) {
  return transposed(x, rotated(rank, rank - 1));
}

}  // namespace covey
