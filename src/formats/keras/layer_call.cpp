#include "formats/keras/layer_call.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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

}  // namespace

int LayerCall::input() const {
  if (operands.size() != 1 || operands.front().number) refuse("it takes one input");
  return operands.front().layer;
}

std::vector<Index> LayerCall::lengths(const std::string& key, Index if_null) const {
  const int axes = layer.spatial_axes();
  if (axes == 0 || shape().rank() != axes + 1) refuse("its input is {}", shape_text(shape()));
  std::vector<Index> all = (*this)[key].is_null() ? std::vector{if_null} : (*this)[key].integers();
  if (all.size() == 1) all.resize(axes, Index{all.front()});
  if (std::ssize(all) != axes) refuse("{} must have {}", key, counted(axes, "number"));
  return all;
}

int LayerCall::axis(const Config& given, int rank) const {
  const std::vector<Index> axes = given.is_null() ? std::vector{Index{-1}} : given.integers();
  if (axes.size() != 1) refuse("it works along {} axes, but Covey only along one", axes.size());
  const Index of_sample = axes.front() < 0 ? axes.front() + rank : axes.front() - 1;
  if (of_sample < 0 || of_sample >= rank) refuse("a sample has no axis {}", axes.front());
  return static_cast<int>(of_sample);
}

void LayerCall::require_last_axis() const {
  const int rank = shape().rank();
  if (axis((*this)["axis"], rank) != rank - 1) refuse("it works along another axis than the last");
}

// With dots, --freeze covers a nested model, or all the parts of a layer, by one name.
int LayerCall::add(ImportedLayer part) const {
  part.name = part.name.empty() ? layer.path : layer.path + '.' + part.name;
  std::ranges::replace(part.name, '/', '.');
  const bool is_frozen = mode.is_frozen || !layer.config["trainable"].flag(true);
  if (is_frozen && !part.parameters.empty()) part.attributes["trainable"] = false;
  return translation.builder.add(std::move(part));
}

int LayerCall::step(const std::string& type, const std::vector<int>& inputs,
                    Attributes attributes) const {
  return add({type, type, inputs, std::move(attributes)});
}

int LayerCall::scaled(int x, const std::vector<double>& factors,
                      const std::vector<double>& offsets) const {
  if (factors.size() == 1 && offsets == std::vector{0.0})
    return factors.front() == 1 ? x : step("scale", {x}, {{"factor", factors.front()}});
  const Index channels = shape(x).channels();
  return add({.name = "affine",
              .type = "affine",
              .inputs = {x},
              .parameters = {{"weight", constant(channels, factors)},
                             {"bias", constant(channels, offsets)}}});
}

bool LayerCall::has(std::string_view role) const {
  return std::ranges::count(layer.variables, role, &Variable::role) > 0;
}

const Array& LayerCall::array(std::string_view role) const {
  const auto found = translation.weights.find(variable_of(layer, role).name);
  if (found == translation.weights.end())
    refuse("it is used twice, and Covey cannot share weights");
  return found->second;
}

ImportedParameter LayerCall::take(std::string_view role, const std::string& regularizer) const {
  ImportedParameter parameter{variable_of(layer, role).name, array(role)};
  translation.weights.erase(parameter.name);
  read_penalty((*this)[regularizer], parameter);
  return parameter;
}

ImportedParameter constant(Index channels, const std::vector<double>& values) {
  if (channels > kMaxLength || (values.size() != 1 && std::ssize(values) != channels))
    refuse("it has {} for {}", counted(std::ssize(values), "value"), counted(channels, "channel"));
  Array array{{static_cast<std::size_t>(channels)}, std::vector<float>(channels)};
  for (Index c = 0; c < channels; ++c) {
    const double value = values[c % values.size()];
    if (!(std::abs(value) <= std::numeric_limits<float>::max())) refuse("it scales by {}", value);
    array.values[c] = static_cast<float>(value);
  }
  return {.array = array, .use = ImportedParameter::Use::constant};
}

const Rule* rule_for(const SavedLayer& layer) {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto some :
         {activation_rules, filter_rules, merging_rules, normalization_rules, spatial_rules})
      std::ranges::copy(some(), std::back_inserter(all));
    return all;
  }();
  const auto found = std::ranges::find(rules, layer.family(), &Rule::family);
  return layer.is_custom || found == rules.end() ? nullptr : &*found;
}

}  // namespace covey::keras
