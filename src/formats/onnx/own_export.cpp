#include "formats/onnx/own_export.hpp"

#include <algorithm>
#include <cstring>

#include "formats/onnx_origin.hpp"

namespace covey::from_onnx {
namespace {

/// The node that applies the constant whose name ends so. Null if there is none, as after a tool
/// has optimised the file.
FileNode* applying(File& file, std::string_view type, std::string_view constant) {
  const auto found = std::ranges::find_if(file.nodes, [&](const FileNode& node) {
    return node.type == type && node.inputs.size() == 2 && node.inputs[1].ends_with(constant);
  });
  return found != file.nodes.end() ? &*found : nullptr;
}

std::vector<double> operand_of(const File& file, const FileNode* node) {
  if (node == nullptr) return {};
  const auto found = std::ranges::find(file.initializers, node->inputs[1], &StoredTensor::name);
  if (found == file.initializers.end() || found->element != Element::f32) return {};
  std::vector<float> values(found->bytes.size() / sizeof(float));
  if (!values.empty())
    std::memcpy(values.data(), found->bytes.data(), values.size() * sizeof(float));
  return {values.begin(), values.end()};
}

void bypass(FileNode& node) {
  node.type = "Identity";
  node.inputs.resize(1);
}

/// Returns its constant. Empty unless it is the next to be applied to the value `last`.
std::vector<double> take_off(const File& file, FileNode* node, std::string& last) {
  std::vector<double> operand = operand_of(file, node);
  if (operand.empty() || node->inputs.front() != last || node->outputs.empty()) return {};
  bypass(*node);
  last = node->outputs.front();
  return operand;
}

}  // namespace

OwnExport::OwnExport(File& file) {
  if (file.producer != "covey") return;
  metadata_ = file.metadata;
  std::string last = "input";
  inputs_.mean = take_off(file, applying(file, "Sub", "input/mean"), last);
  inputs_.deviation = take_off(file, applying(file, "Div", "input/std"), last);

  FileNode* spread = applying(file, "Mul", "/target_std");
  FileNode* shift = applying(file, "Add", "/target_mean");
  if (spread != nullptr && shift != nullptr && metadata_.contains("target_std")) {
    bypass(*spread);
    bypass(*shift);
  } else {
    metadata_.erase("target_std");
    metadata_.erase("target_mean");
  }
}

void OwnExport::restore(ModelFile& model) const {
  if (inputs_ != Normalization{})
    model = with_normalization(model, inputs_, read_graph(model, {}).input().channels());
  if (!metadata_.empty()) model.original = OnnxOrigin{metadata_}.text();
}

}  // namespace covey::from_onnx
