#include "formats/keras/layer_call.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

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

/// Moves the first axis to the end, or back.
int turned(const LayerCall& call, int x, bool is_back = false) {
  Sides order(call.shape(x).rank());
  if (call.shape(x).size() == 1) return x;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::rotate(order, is_back ? order.end() - 1 : order.begin() + 1);
  return call.transposed(x, order);
}

/// The operand as a layer, with the function that did not end the model after all.
int layer_of(const LayerCall& call, const Value& operand) {
  if (operand.keyword.ends_with("mask") && operand.keyword != "attention_mask")
    refuse("Covey has no {:.80}", operand.keyword);
  if (!operand.constant.is_null()) return call.constant(operand.constant);
  const std::string name(name_of(operand.ending, kEndingNames));
  if (operand.ending == Ending::none) return operand.layer;
  return operand.ending == Ending::sigmoid ? call.function(name, operand.layer)
                                           : call.step(name, {operand.layer});
}

/// The first of the highest rank that is no constant. A layer widens the others after the batch,
/// but NumPy's rules would lay their batch along another axis.
const Value& widest_of(const LayerCall& call, const std::vector<Value>& operands) {
  const auto rank_of = [&](const Value& value) {
    return value.constant.is_null() ? call.shape(value.layer).rank() : -1;
  };
  const Value& widest = *std::ranges::max_element(operands, {}, rank_of);
  for (const Value& value : operands) {
    if (call.layer.is_operation() && rank_of(value) >= 0 && rank_of(value) < rank_of(widest))
      refuse("its inputs differ in rank, so that it would mix samples");
  }
  return widest;
}

}  // namespace

Config LayerCall::keyword(const std::string& key) const {
  return keywords.contains(key) ? keywords.at(key) : Config();
}

int LayerCall::input() const {
  if (inputs.size() != 1) refuse("it takes one input");
  return inputs.front();
}

Sides LayerCall::lengths(const std::string& key, Index if_null) const {
  const int axes = layer.spatial_axes();
  if (axes == 0 || shape().rank() != axes + 1) refuse("its input is {}", shape_text(shape()));
  Sides all = (*this)[key].is_null() ? std::vector{if_null} : (*this)[key].integers();
  if (all.size() == 1) all.resize(axes, Index{all.front()});
  if (std::ssize(all) != axes) refuse("{} must have {}", key, counted(axes, "number"));
  return all;
}

int LayerCall::axis(Index given, int rank) const {
  const Index of_sample = given < 0 ? given + rank : given - 1;
  if (of_sample < 0 || of_sample >= rank) refuse("a sample has no axis {}", given);
  return static_cast<int>(is_turned ? (of_sample + rank - 1) % rank : of_sample);
}

Sides LayerCall::axes(const Config& given) const {
  const int rank = shape(inputs.front()).rank();
  std::set<Index> sorted;
  for (const Index each : given.is_null() ? Sides{-1} : given.integers())
    sorted.insert(each < 0 && each + rank >= 0 ? each + rank + 1 : each);
  if (sorted.empty()) refuse("it has no {}", given.key());
  Sides all;
  for (const Index each : sorted) all.push_back(axis(each, rank));
  return all;
}

// With dots, --freeze covers a nested model, or all the parts and uses of a layer, by one name.
int LayerCall::add(ImportedLayer part) const {
  part.name = part.name.empty() ? layer.path : layer.path + '.' + part.name;
  std::ranges::replace(part.name, '/', '.');
  if (const int count = ++translation.counts[part.name]; count > 1)
    part.name += fmt::format(".{}", count);
  const bool is_frozen = mode.is_frozen || !layer.config["trainable"].flag(true);
  if (is_frozen && !part.parameters.empty()) part.attributes["trainable"] = false;
  return translation.builder.add(std::move(part));
}

int LayerCall::step(const std::string& type, const std::vector<int>& from,
                    Attributes attributes) const {
  return add({type, type, from, std::move(attributes)});
}

int LayerCall::constant(const std::vector<double>& values, const Shape& sides) const {
  return step("constant", {}, {{"values", values}, {"shape", sides_of(sides)}});
}

int LayerCall::counting(const Shape& sides) const {
  if (sides.size() > kMaxLength) refuse("its input is too long");
  std::vector<double> values(sides.size());
  std::iota(values.begin(), values.end(), 0);
  return constant(values, sides);
}

int LayerCall::transposed(int x, const Sides& order) const {
  if (std::ssize(order) != shape(x).rank()) refuse("it must name each axis once");
  if (std::ranges::is_sorted(order)) return x;
  return step("transpose", {x}, {{"axes", order}});
}

int LayerCall::widened(int x, int rank) const {
  if (shape(x).rank() == rank) return x;
  const Sides sides = sides_of(shape(x).widened(rank));
  return reshaped(x, {sides.end() - rank, sides.end()});
}

int LayerCall::fitted(int x) const {
  const int wide = widened(x, shape(inputs.front()).rank());
  return is_turned ? turned(*this, wide) : wide;
}

int LayerCall::along(const Sides& chosen, const std::function<int(int)>& apply) const {
  Sides order, back(shape().rank());
  for (Index each = 0; each < shape().rank(); ++each) {
    if (std::ranges::count(chosen, each) == 0) order.push_back(each);
  }
  std::ranges::copy(chosen, std::back_inserter(order));
  for (int i = 0; const Index each : order) back[each] = i++;
  const int moved = transposed(input(), order);
  if (chosen.size() == 1) return transposed(apply(moved), back);
  Sides joined = sides_of(shape(moved));
  joined.resize(order.size() - chosen.size());
  joined.push_back(-1);
  return transposed(reshaped(apply(reshaped(moved, joined)), sides_of(shape(moved))), back);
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

int LayerCall::parameter(const std::string& role, std::optional<double> fill) const {
  const auto& [dims, values] = array(role);
  const double outputs = dims.empty() ? 1 : static_cast<double>(dims.back());
  const double fans = outputs + static_cast<double>(values.size()) / outputs;
  return add({.name = role,
              .type = "parameter",
              .attributes = {{"shape", Sides(dims.begin(), dims.end())},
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

std::vector<Value> translate_call(LayerCall call, std::vector<Value> operands) {
  using enum Rule::Takes;
  const Rule& rule = *rule_for(call.layer);
  if (std::ranges::none_of(operands, &Config::is_null, &Value::constant)) refuse("it has no input");
  const Value* widest = rule.takes == aligned ? &widest_of(call, operands) : nullptr;
  call.is_turned = widest != nullptr ? widest->is_turned
                                     : rule.takes == images && call.layer.has_channels_first();
  for (const Value& operand : operands) {
    int x = layer_of(call, operand);
    const int rank = call.shape(widest != nullptr ? widest->layer : x).rank();
    if (operand.is_turned != call.is_turned || call.shape(x).rank() != rank) {
      x = call.widened(operand.is_turned ? turned(call, x, true) : x, rank);
      if (call.is_turned) x = turned(call, x);
    }
    call.inputs.push_back(x);
    call.input_keywords.push_back(operand.keyword);
  }
  const Result result = rule.translate(call);
  const bool is_turned = call.is_turned && call.shape(result.layer).rank() > 1;
  std::vector<Value> outputs{{result.layer, result.ending, is_turned}};
  for (const int other : result.others) outputs.push_back({other, Ending::none, is_turned});
  return outputs;
}

}  // namespace covey::keras
