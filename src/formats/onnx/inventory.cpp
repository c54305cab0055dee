#include "formats/onnx/inventory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace covey::from_onnx {
namespace {

constexpr const char* kSignature = "pkg.torch.export.ExportedProgram.graph_signature";
// These two have a name in each line.
constexpr const char* kFrozen = "covey_frozen";
constexpr const char* kTrained = "covey_trained";
constexpr std::string_view kFaithfulExport =
    "torch.onnx.export(model.eval(), (x,), \"model.onnx\", optimize=False)";

bool is_uniform(const Weight& weight) {
  const std::vector<float>& values = weight.array->values;
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

/// The transpose of the stored array that the view amounts to, if it is one.
std::optional<Dims> stored_axes(const Weight& weight) {
  const Dims dims(weight.array->dims.begin(), weight.array->dims.end());
  if (std::ssize(dims) > Shape::kMostAxes) return std::nullopt;
  if (weight.view.is_in_order()) return Dims{};
  const Dims strides = View(dims).strides().value();
  Dims axes;
  for (const auto [size, stride] : weight.view.runs()) {
    for (Index axis = 0; axis < std::ssize(dims); ++axis) {
      if (strides[axis] >= stride && strides[axis] < size * stride) axes.push_back(axis);
    }
  }
  for (Index axis = 0; axis < std::ssize(dims); ++axis) {
    if (strides[axis] == 0) axes.push_back(axis);
  }
  const bool is_same = View(dims).transposed(axes).value().runs() == weight.view.runs();
  return is_same ? std::optional(axes) : std::nullopt;
}

std::vector<std::string> lines_under(const char* key, const File& file) {
  std::istringstream text(file.metadata.contains(key) ? file.metadata.at(key) : "");
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

Array flat_array(const Constant& constant) {
  return {{constant.values.size()}, {constant.values.begin(), constant.values.end()}};
}

std::string some_of(const std::set<std::string>& names) {
  return fmt::format("{:?}{}", *names.begin(),
                     names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "");
}

}  // namespace

// A line of the signature is, for example: p_fc_bias: PARAMETER target='fc.bias'
Inventory::Inventory(const File& file)
    : is_from_pytorch_(file.producer == "pytorch"),
      has_initializers_(std::ranges::any_of(file.initializers, is_real, &StoredTensor::element)) {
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
  if (!parameters_.empty()) return !parameters_.contains(name) && !is_buffer(name);
  return name.find_first_of(":/") != std::string::npos || parse_number<Index>(name);
}

bool Inventory::is_trained(const Value& value, Slot slot) const {
  const auto* weight = std::get_if<Weight>(&value);
  if (weight == nullptr || weight->factor != 1) return false;
  if (slot == Slot::statistic || parameters_.contains(weight->name) ||
      trained_.contains(weight->name))
    return true;
  if (is_buffer(weight->name)) return false;
  if (slot == Slot::norm) return !is_invented(weight->name) || !is_uniform(*weight);
  if (slot == Slot::filters) return true;
  return has_parameters() && (weight->array->values.size() > 1 || is_from_module(weight->name));
}

bool Inventory::is_frozen(const Value& value) const {
  const auto* weight = std::get_if<Weight>(&value);
  return weight != nullptr && frozen_.contains(weight->name);
}

Constant Inventory::constant(const Value& value) const {
  if (const auto* known = std::get_if<Constant>(&value)) return *known;
  const auto* weight = std::get_if<Weight>(&value);
  if (weight == nullptr) refuse("it needs a constant where it gets what depends on the samples");
  Constant numbers = constant_of(*weight);
  const bool may_be_trained = parameters_.empty()
                                  ? numbers.values.size() > 1 || is_from_module(weight->name)
                                  : parameters_.contains(weight->name);
  if (may_be_trained) numbers.source = weight->name;
  return numbers;
}

ImportedParameter Inventory::take_constant(const Constant& constant, Slot slot) {
  constexpr Index kMostValues = Index{1} << 22;
  if (slot == Slot::statistic) return {"statistic", flat_array(constant)};
  if (slot == Slot::filters && !constant.source.empty())
    refuse("its weights are computed from others, as by weight standardisation or weight norm");
  constant_values_ += std::ssize(constant.values);
  if (constant_values_ > kMostValues)
    refuse("the constants among the weights have more than {} values", with_commas(kMostValues));
  const bool may_be_trained = has_parameters() || trained_.contains(constant.source);
  if (!constant.source.empty() && may_be_trained && !frozen_.contains(constant.source))
    baked_in_.insert(constant.source);
  return {.array = flat_array(constant), .use = ImportedParameter::Use::constant};
}

// Some exporters also merge tensors that only happen to be equal, as those of new norms are.
ImportedParameter::Use Inventory::use_of(const Weight& weight, Slot slot) {
  using Use = ImportedParameter::Use;
  const Use own = is_frozen(weight) && slot != Slot::statistic ? Use::frozen : Use::trained;
  if (taken_.insert(weight.name).second) return own;
  if (may_have_merged_ && is_uniform(weight)) {
    copied_.insert(weight.name);
    return own;
  }
  if (slot == Slot::statistic) refuse("it shares its running statistics with an earlier node");
  return Use::tied;
}

ImportedParameter Inventory::take(const Value& value, Slot slot) {
  if (!is_trained(value, slot)) return take_constant(constant(value), slot);
  const auto& weight = std::get<Weight>(value);
  const ImportedParameter::Use use = use_of(weight, slot);
  if (slot == Slot::filters && weight.view.rank() > 2 && is_invented(weight.name))
    has_nameless_filters_ = true;
  if (const auto axes = stored_axes(weight)) return {weight.name, *weight.array, *axes, use};
  if (use == ImportedParameter::Use::tied) refuse("it shares {:?} in another layout", weight.name);
  return {weight.name, flat_array(constant_of(weight)), {}, use};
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

std::string Inventory::untrained(std::set<std::string> of_other_outputs) const {
  std::erase_if(of_other_outputs, [&](const std::string& name) {
    return is_buffer(name) || is_invented(name) || frozen_.contains(name);
  });
  if (!of_other_outputs.empty()) {
    return fmt::format("has several outputs, and Covey trains only the first, which leaves out {}",
                       some_of(of_other_outputs));
  }
  if (baked_in_.empty()) return "";
  return fmt::format("computes constants from {}, which Covey cannot train", some_of(baked_in_));
}

std::vector<std::string> Inventory::warnings() const {
  std::vector<std::string> all;
  if (const std::string reason = misfit(); !reason.empty())
    all.push_back("the trained weights will not go back into their module, since " + reason);
  if (!copied_.empty())
    all.push_back(fmt::format("each node that uses {} trains a copy of its own", some_of(copied_)));
  return all;
}

bool is_all(const Value& value, double number) {
  const auto is_it = [number](double each) { return each == number; };
  if (const auto* weight = std::get_if<Weight>(&value))
    return weight->factor == 1 && std::ranges::all_of(weight->array->values, is_it);
  const auto* constant = std::get_if<Constant>(&value);
  return constant != nullptr && std::ranges::all_of(constant->values, is_it);
}

ImportedParameter filled(Index channels, double number) {
  if (channels > kMaxLength) refuse("it works on more than {} channels", with_commas(kMaxLength));
  const auto count = static_cast<std::size_t>(channels);
  return {.array = {{count}, std::vector(count, static_cast<float>(number))},
          .use = ImportedParameter::Use::constant};
}

}  // namespace covey::from_onnx
