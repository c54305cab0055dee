#include "formats/onnx/own_export.hpp"

#include <algorithm>
#include <cstring>

#include "base/json.hpp"
#include "formats/onnx_origin.hpp"
#include "graph/properties.hpp"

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

/// The node that gives this value. Null if there is none.
FileNode* giving(File& file, const std::string& value) {
  const auto found = std::ranges::find_if(file.nodes, [&](const FileNode& node) {
    return !node.outputs.empty() && node.outputs.front() == value;
  });
  return found != file.nodes.end() ? &*found : nullptr;
}

/// The node whose result `node` takes first, if that applies the constant whose name ends so.
FileNode* step_before(File& file, const FileNode* node, std::string_view constant) {
  FileNode* before =
      node != nullptr && !node->inputs.empty() ? giving(file, node->inputs.front()) : nullptr;
  return before != nullptr && before->inputs.size() == 2 && before->inputs[1].ends_with(constant)
             ? before
             : nullptr;
}

/// Empty if there is only one.
std::vector<std::string> ports_in(const Entries& metadata, const std::string& key) {
  if (!metadata.contains(key)) return {};
  std::vector<std::string> names;
  for (const Json& name : Json::parse_foreign(metadata.at(key), "the metadata").items())
    names.push_back(name.string().value_or(""));
  return names;
}

}  // namespace

OwnExport::OwnExport(File& file) {
  if (file.producer != "covey") return;
  metadata_ = file.metadata;
  const std::vector<std::string> inputs = ports_in(metadata_, "inputs");
  for (const std::string& name : inputs.empty() ? std::vector<std::string>{"input"} : inputs) {
    std::string last = name;
    inputs_[name].mean = take_off(file, applying(file, "Sub", name + "/mean"), last);
    inputs_[name].deviation = take_off(file, applying(file, "Div", name + "/std"), last);
  }

  const std::vector<std::string> outputs = ports_in(metadata_, "outputs");
  if (outputs.empty()) take_off_scaling(file, "", applying(file, "Add", "/target_mean"));
  for (const std::string& name : outputs)
    take_off_scaling(file, name + '/', step_before(file, giving(file, name), "/target_mean"));
}

void OwnExport::take_off_scaling(File& file, const std::string& prefix, FileNode* shift) {
  FileNode* spread = step_before(file, shift, "/target_std");
  if (spread != nullptr && metadata_.contains(prefix + "target_std")) {
    bypass(*spread);
    bypass(*shift);
  } else {
    metadata_.erase(prefix + "target_std");
    metadata_.erase(prefix + "target_mean");
  }
}

void OwnExport::restore(ModelFile& model) const {
  if (inputs_.empty()) return;
  Blueprint blueprint = blueprint_of(model);
  for (Blueprint::Layer& layer : blueprint.layers) {
    if (layer.type != "input" || !inputs_.contains(layer.name)) continue;
    const auto& [mean, deviation] = inputs_.at(layer.name);
    if (!mean.empty()) set_item(layer.table, property("mean", mean));
    if (!deviation.empty()) set_item(layer.table, property("std", deviation));
  }
  model.blueprint = std::make_shared<Blueprint>(std::move(blueprint));
  if (!metadata_.empty()) model.original = OnnxOrigin{metadata_}.text();
}

}  // namespace covey::from_onnx
