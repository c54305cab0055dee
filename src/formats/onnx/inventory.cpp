#include "formats/onnx/inventory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "base/text.hpp"
#include "tracing/constant.hpp"

namespace covey::from_onnx {
namespace {

constexpr const char* kSignature = "pkg.torch.export.ExportedProgram.graph_signature";
// These two have a name in each line.
constexpr const char* kFrozen = "covey_frozen";
constexpr const char* kTrained = "covey_trained";
constexpr std::string_view kFaithfulExport =
    "torch.onnx.export(model.eval(), (x,), \"model.onnx\", optimize=False)";

bool is_uniform(const ImportedParameter& weight) {
  const std::vector<float>& values = weight.array.values;
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

std::vector<std::string> lines_under(const char* key, const File& file) {
  std::istringstream text(file.metadata.contains(key) ? file.metadata.at(key) : "");
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

/// The values that the weights of convolutions and products are computed from, without the samples.
std::set<std::string> sources_of_filters(const File& file) {
  std::set<std::string> of_samples, sources;
  for (const Port& input : file.inputs) of_samples.insert(input.name);
  for (const StoredTensor& tensor : file.initializers) of_samples.erase(tensor.name);
  const auto has_samples = [&](const std::string& name) { return of_samples.contains(name); };
  const auto is_source = [&](const std::string& name) { return sources.contains(name); };
  for (const FileNode& node : file.nodes) {
    if (node.type != "Shape" && std::ranges::any_of(node.inputs, has_samples))
      of_samples.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const FileNode& node : std::views::reverse(file.nodes)) {
    const bool has_filters =
        node.type.starts_with("Conv") || node.type == "Gemm" || node.type == "MatMul";
    if (has_filters || std::ranges::any_of(node.outputs, is_source))
      std::ranges::remove_copy_if(node.inputs, std::inserter(sources, sources.end()), has_samples);
  }
  return sources;
}

std::string some_of(const std::set<std::string>& names) {
  return fmt::format("{:?}{}", *names.begin(),
                     names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "");
}

}  // namespace

// A line of the signature is, for example: p_fc_bias: PARAMETER target='fc.bias'
Inventory::Inventory(const File& file)
    : is_from_pytorch_(file.producer == "pytorch"),
      has_initializers_(std::ranges::any_of(file.initializers, is_real, &StoredTensor::element)),
      in_filters_(sources_of_filters(file)) {
  for (const std::string& name : lines_under(kFrozen, file)) frozen_.insert(name);
  for (const std::string& name : lines_under(kTrained, file)) trained_.insert(name);
  for (const std::string& line : lines_under(kSignature, file)) {
    const std::size_t first = line.find('\'') + 1, end = line.find('\'', first);
    if (end == std::string::npos) continue;
    const bool is_parameter = line.find(": PARAMETER ") != std::string::npos;
    (is_parameter ? parameters_ : buffers_).insert(line.substr(first, end - first));
  }
  std::set<std::string> lost = parameters_;
  for (const StoredTensor& tensor : file.initializers) lost.erase(tensor.name);
  may_have_merged_ = !is_from_pytorch_ || !lost.empty();
}

bool Inventory::is_invented(const std::string& name) const {
  if (!is_from_pytorch_) return false;
  if (!parameters_.empty()) return !parameters_.contains(name) && !buffers_.contains(name);
  return name.find_first_of(":/") != std::string::npos || parse_number<Index>(name);
}

bool Inventory::is_marked(const std::string& name) const {
  return parameters_.contains(name) || trained_.contains(name);
}

bool Inventory::may_be_parameter(const ImportedParameter& weight) const {
  return parameters_.empty() && (weight.array.values.size() > 1 || is_from_module(weight.name));
}

bool Inventory::is_parameter(const ImportedParameter& weight, Slot slot) const {
  const std::string& name = weight.name;
  if (slot == Slot::statistic || is_marked(name)) return true;
  if (buffers_.contains(name)) return false;
  if (slot == Slot::filters) return true;
  if (slot == Slot::norm) return !is_invented(name) || !is_uniform(weight);
  if (in_filters_.contains(name) && !is_invented(name) && may_be_parameter(weight)) return true;
  if (slot == Slot::other || uses_ == 0) return false;
  return is_from_module(name) || (slot == Slot::operand && weight.array.values.size() > 1);
}

bool Inventory::is_frozen(const Value& value) const {
  return value.is_weight() && frozen_.contains(value.weight->name);
}

Value Inventory::use(const Value& value, Slot slot) {
  if (!value.is_weight()) return value;
  std::string name = value.weight->name;
  if (!is_parameter(*value.weight, slot)) {
    // What comes before all parameters prepares the input, unless it is a token for each sample.
    const bool is_within = uses_ > 0 || (slot == Slot::repeated && value.rank() > 0);
    if (is_within && may_be_parameter(*value.weight) && !is_invented(name) && !is_frozen(value))
      baked_in_.insert(name);
    return tracing::as_constant(value);
  }
  ++uses_;
  if (slot == Slot::filters && value.rank() > 2 && is_invented(name)) has_nameless_filters_ = true;
  // Some exporters also merge tensors that only happen to be equal, as those of new norms are.
  if (!taken_.insert(name).second && may_have_merged_ && is_uniform(*value.weight)) {
    copied_.insert(name);
    for (int count = 2; !taken_.insert(name).second; ++count)
      name = fmt::format("{}_{}", value.weight->name, count);
  }
  const bool is_fixed = is_frozen(value) && slot != Slot::statistic;
  if (is_fixed) return renamed(value, name, ImportedParameter::Use::frozen);
  return name == value.weight->name ? value : renamed(value, name);
}

// One exporter renames the filters that it folds a norm into. The other leaves its statistics out.
bool Inventory::has_folded_norms() const {
  const auto is_left_out = [&](const std::string& name) {
    return name.ends_with("running_var") && !taken_.contains(name);
  };
  return parameters_.empty() ? has_nameless_filters_ : std::ranges::any_of(buffers_, is_left_out);
}

std::string Inventory::misfit() const {
  if (has_folded_norms()) {
    return fmt::format("the exporter has folded batch norms into the convolutions; {} keeps them",
                       kFaithfulExport);
  }
  std::set<std::string> nameless;
  std::ranges::copy_if(taken_, std::inserter(nameless, nameless.end()),
                       [&](const std::string& name) { return is_invented(name); });
  if (nameless.empty()) return "";
  return fmt::format("the exporter has renamed weights, to {}; {} keeps their names",
                     some_of(nameless), kFaithfulExport);
}

std::string Inventory::untrained() const {
  if (baked_in_.empty()) return "";
  return fmt::format("computes with {}, which its covey_trained does not list as a parameter",
                     some_of(baked_in_));
}

std::vector<std::string> Inventory::warnings() const {
  std::vector<std::string> all;
  if (const std::string reason = misfit(); !reason.empty())
    all.push_back("the trained weights will not go back into their module, since " + reason);
  if (!copied_.empty())
    all.push_back(fmt::format("each node that uses {} trains a copy of its own", some_of(copied_)));
  return all;
}

Value renamed(Value weight, const std::string& name, ImportedParameter::Use use) {
  weight.weight = std::make_shared<ImportedParameter>(name, weight.weight->array, Dims{}, use);
  return weight;
}

}  // namespace covey::from_onnx
