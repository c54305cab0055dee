#include "formats/keras/layer_call.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::keras {
namespace {

void read_penalty(const Config& regularizer, ImportedParameter& parameter) {
  if (regularizer.is_null()) return;
  const std::string type = regularizer["class_name"].text("");
  if (is_custom(regularizer))
    refuse("its {} is the custom class {:?}, whose Python code is never run", regularizer.key(),
           type);
  if (type != "L1" && type != "L2" && type != "L1L2")
    refuse("its {} is {:?}, but Covey has only L1, L2 and L1L2", regularizer.key(), type);
  parameter.l1 = regularizer["config"]["l1"].number(0);
  parameter.l2 = regularizer["config"]["l2"].number(0);
}

const Variable& variable_of(const SavedLayer& layer, std::string_view role) {
  const auto found = std::ranges::find(layer.variables, role, &Variable::role);
  if (found == layer.variables.end()) refuse("it has no {}", role);
  return *found;
}

// With dots, --freeze covers a nested model, or all the parts and uses of a layer, by one name.
std::string dotted(std::string path) {
  std::ranges::replace(path, '/', '.');
  return path;
}

std::string numbered(Translation& translation, const std::string& name) {
  const int count = ++translation.counts[name];
  return count > 1 ? fmt::format("{}.{}", name, count) : name;
}

/// With the function that did not end the model after all.
Value applied(const KerasTensor& operand) {
  if (operand.keyword.ends_with("mask") && operand.keyword != "attention_mask")
    refuse("Covey has no {:.80}", operand.keyword);
  const Index axis = operand.is_turned ? 1 : -1;
  if (operand.ending == Ending::sigmoid) return activate("sigmoid", operand.x);
  if (operand.ending == Ending::softmax) return tracing::softmax(operand.x, axis);
  return operand.ending == Ending::none ? operand.x : log_softmax(operand.x, axis);
}

/// A layer widens its inputs after the batch. NumPy's rules would lay that along another axis.
Value widened(const LayerCall& call, Value x, std::size_t rank) {
  while (x.has_samples && x.rank() < rank) {
    if (call.layer.is_operation())
      refuse("its inputs differ in rank, so that it would mix samples");
    x = expand_dims(x, 1);
  }
  return x;
}

/// If no layer has the call's own name yet, the last of its steps gets it.
Result translated(const LayerCall& call, const Rule& rule) {
  Translation& translation = call.translation;
  const std::string name = dotted(call.layer.path);
  const int before = translation.counts[name];
  Result result = rule.translate(call);
  const int last = result.outputs.front().layer;
  const ImportedLayer* step = translation.builder.find(last);
  if (translation.counts[name] == before && step != nullptr && step->parameters.empty() &&
      step->name.starts_with(name + '.'))
    translation.builder.rename(last, numbered(translation, name));
  return result;
}

}  // namespace

Value Translation::constant(const Config& array) {
  const Dims dims = tracing::dims_of(array.shape());
  const std::vector<double> numbers = array.numbers();
  if (tracing::size_of(dims) != std::ssize(numbers)) refuse("{} is no array", array.key());
  return tracing::constant_of(&tracer, dims, numbers);
}

// A transpose names no sides, so it suits inputs of any size.
int Translation::layer_of(const Value& x, bool is_turned) {
  if (is_turned && x.has_samples && x.rank() > 2) return layer_of(move_axis(x, 1, -1), false);
  const Dims order = order_of(x), dims = x.dims();
  if (!x.has_samples || std::ranges::is_sorted(order) ||
      (x.view.is_in_order() && tracer.sides(x.layer) == Dims(dims.begin() + 1, dims.end())))
    return tracer.layer_of(x);
  Dims axes = order;
  for (Index& axis : axes) --axis;
  return tracer.add("transpose", {place(x, order).layer}, {{"axes", tracing::inverse_of(axes)}});
}

Value Translation::value_of(int layer, bool is_turned) {
  const Value x = tracer.value_of(layer);
  return is_turned && x.has_samples && x.rank() > 2 ? move_axis(x, -1, 1) : x;
}

Config LayerCall::keyword(const std::string& key) const {
  return keywords.contains(key) ? keywords.at(key) : Config();
}

const Value& LayerCall::input() const {
  if (inputs.size() != 1) refuse("it takes one input");
  return inputs.front();
}

Index LayerCall::channel_axis() const {
  return is_turned ? 1 : std::ssize(inputs.front().dims()) - 1;
}

Dims LayerCall::lengths(const std::string& key, Index if_null) const {
  const int axes = layer.spatial_axes();
  if (axes == 0 || std::ssize(input().dims()) != axes + 2)
    refuse("its input has {} axes", input().rank());
  Dims all = (*this)[key].is_null() ? std::vector{if_null} : (*this)[key].integers();
  if (all.size() == 1) all.resize(axes, Index{all.front()});
  if (std::ssize(all) != axes) refuse("{} must have {}", key, counted(axes, "number"));
  return all;
}

Dims LayerCall::axes(const std::string& key) const {
  Dims all = tracing::axes_within((*this)[key].integers(), inputs.front().rank());
  if (all.empty() || all.front() == 0) refuse("it works across the samples of a batch");
  return all;
}

Value LayerCall::add(ImportedLayer part, const Values& from) const {
  for (const Value& x : from) part.inputs.push_back(translation.layer_of(x, is_turned));
  part.name =
      numbered(translation, dotted(part.name.empty() ? layer.path : layer.path + '.' + part.name));
  const bool is_frozen = mode.is_frozen || !layer.config["trainable"].flag(true);
  if (is_frozen && !part.parameters.empty()) part.attributes["trainable"] = false;
  return translation.value_of(translation.tracer.add(std::move(part)), is_turned);
}

bool LayerCall::has(std::string_view role) const {
  return std::ranges::count(layer.variables, role, &Variable::role) > 0;
}

const Array& LayerCall::array(std::string_view role) const {
  return translation.weights.at(variable_of(layer, role).name);
}

ImportedParameter LayerCall::take(const std::string& role, const std::string& regularizer) const {
  ImportedParameter taken{variable_of(layer, role).name, array(role)};
  const std::string stem = regularizer.empty() ? role.substr(role.rfind('/') + 1) : regularizer;
  read_penalty((*this)[stem + "_regularizer"], taken);
  if (!translation.taken.insert(taken.name).second) taken.use = ImportedParameter::Use::tied;
  return taken;
}

Value LayerCall::parameter(const std::string& role, std::optional<double> fill) const {
  const auto& [dims, values] = array(role);
  const double outputs = dims.empty() ? 1 : static_cast<double>(dims.back());
  const double fans = outputs + static_cast<double>(values.size()) / outputs;
  return add({.name = role,
              .type = "parameter",
              .attributes = {{"shape", Dims(dims.begin(), dims.end())},
                             {fill ? "fill" : "deviation", fill.value_or(std::sqrt(2 / fans))}},
              .parameters = {{"weight", take(role)}}});
}

const Rule* rule_for(const SavedLayer& layer) {
  static const std::array<std::vector<Rule>, 2> tables = [] {
    std::array<std::vector<Rule>, 2> all;
    for (const auto some : {activation_rules, attention_rules, filter_rules, merging_rules,
                            normalization_rules, random_rules, spatial_rules})
      std::ranges::copy(some(), std::back_inserter(all[0]));
    for (const auto& [module, some] : operation_rules())
      std::ranges::copy(some, std::back_inserter(all[1]));
    return all;
  }();
  const std::vector<Rule>& rules = tables[layer.is_operation() ? 1 : 0];
  const auto found = std::ranges::find(rules, layer.family(), &Rule::family);
  return layer.is_custom || found == rules.end() ? nullptr : &*found;
}

KerasTensors translate_call(LayerCall call, const KerasTensors& operands) {
  using enum Rule::Takes;
  const Rule& rule = *rule_for(call.layer);
  const auto widest = std::ranges::max_element(operands, {}, [](const KerasTensor& operand) {
    return operand.x.has_samples ? operand.x.rank() : 0;
  });
  if (widest == operands.end() || !widest->x.has_samples) refuse("it has no input");
  call.translation.tracer.name_layers(dotted(call.layer.path) + '.');
  call.is_turned = rule.takes == aligned ? widest->is_turned
                                         : rule.takes == images && call.layer.has_channels_first();
  for (const KerasTensor& operand : operands) {
    const std::size_t rank = rule.takes == aligned ? widest->x.rank() : 0;
    call.inputs.push_back(widened(call, applied(operand), rank));
    call.input_keywords.push_back(operand.keyword);
  }
  const Result result = translated(call, rule);
  KerasTensors outputs;
  for (const Value& y : result.outputs) {
    if (!y.is_batch(0) || y.view.dims().front() != 1) refuse("it moves or mixes the samples");
    outputs.push_back({y, result.ending, call.is_turned && y.rank() > 2});
  }
  return outputs;
}

Value expand_dims(const Value& x, Index axis) {
  Dims dims = x.dims();
  dims.insert(dims.begin() + tracing::axis_within(axis, x.rank() + 1), 1);
  return reshape(x, dims);
}

}  // namespace covey::keras
