#include "graph/onnx_writer.hpp"

#include <algorithm>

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

std::string OnnxWriter::channels_last(const std::string& x, int rank) {
  return transposed(x, rotated(rank, 1));
}

std::string OnnxWriter::channels_first(const std::string& x, int rank) {
  return transposed(x, rotated(rank, rank - 1));
}

}  // namespace covey
