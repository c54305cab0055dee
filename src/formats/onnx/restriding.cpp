#include "formats/onnx/restriding.hpp"

namespace covey::from_onnx {
namespace {

/// The call ends as in `aten.as_strided.default](args = (%mean, [2, 8, 1, 1], [8, 1, 8, 8])`.
bool restrides_pixel(const FileNode& node) {
  const std::size_t sizes_end = node.origin.find(", 1, 1], [");
  if (node.origin.find("aten.as_strided") == std::string::npos || sizes_end == std::string::npos)
    return false;
  const std::string_view sizes = std::string_view(node.origin).substr(0, sizes_end);
  const std::string channels(sizes.substr(sizes.rfind(' ') + 1));
  const std::string strides = channels + ", 1, " + channels + ", " + channels + "])";
  return node.origin.find(", 1, 1], [" + strides) == sizes_end;
}

}  // namespace

void drop_restriding(File& file) {
  std::map<std::string, std::string> flattened;
  for (FileNode& node : file.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || !restrides_pixel(node)) continue;
    if (node.type == "Reshape") flattened[node.outputs.front()] = node.inputs.front();
    if (node.type == "Gather" && flattened.contains(node.inputs.front()))
      node = {"Identity", node.name, {flattened[node.inputs.front()]}, node.outputs};
  }
}

}  // namespace covey::from_onnx
