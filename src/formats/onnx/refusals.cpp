#include "formats/onnx/refusals.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace covey::from_onnx {

void Refusals::add(const FileNode& node, const std::string& reason) {
  const std::string quoted = fmt::format("{:?}", node.type);
  nodes_[{quoted.substr(1, quoted.size() - 2), reason}].push_back(
      node.name.empty() ? node.outputs.front() : node.name);
}

void Refusals::require_none() const {
  if (nodes_.empty()) return;
  std::string lines;
  for (const auto& [cause, names] : nodes_) {
    lines +=
        fmt::format("\n  {}: {}\n    in {:?}", cause.first, cause.second, fmt::join(names, ", "));
  }
  refuse("it has nodes that Covey cannot train:{}", lines);
}

}  // namespace covey::from_onnx
