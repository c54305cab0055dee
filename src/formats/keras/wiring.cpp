#include "formats/keras/wiring.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey::keras {
namespace {

using Values = std::vector<Value>;

/// Nested models that call each other twice could otherwise take for ever.
constexpr Index kMostSteps = 2'000'000;

/// A number, or an output of a call of a layer.
struct Argument {
  std::string layer;
  Index call = 0, output = 0;
  std::optional<double> number;
};

struct Arguments {
  std::vector<Argument> all;
  bool is_inference = false;
};

/// Keras 2 writes a tensor as [layer, call, output, keywords], with a number in the place of the
/// output if it is a constant. Keras 3 puts the first three in a table.
void collect(const Config& config, Arguments& found) {
  if (config.is_number()) return found.all.push_back({.number = config.number()});
  if (config.key() == "training") found.is_inference = !config.flag(true);
  if (!config.is_list() && !config.is_table()) return;
  if (config["config"].has("keras_history"))
    return collect(config["config"]["keras_history"], found);
  std::vector<Config> items = config.items();
  if (config.is_list() && items.size() >= 3 && items[0].is_text()) {
    found.all.push_back(items[0].text() == "_CONSTANT_VALUE"
                            ? Argument{.number = items[2].number()}
                            : Argument{items[0].text(), items[1].integer(), items[2].integer()});
    items.erase(items.begin(), items.begin() + 3);
  }
  for (const Config& item : items) collect(item, found);
}

Arguments arguments_in(const Config& config) {
  Arguments found;
  collect(config, found);
  return found;
}

/// The outputs of a functional model's calls so far.
class Results {
 public:
  /// Calls count from where the file starts, which is 1 for some nested models.
  void expect(const Arguments& arguments) {
    for (const Argument& argument : arguments.all) {
      Index& first = first_calls_.try_emplace(argument.layer, argument.call).first->second;
      first = std::min(first, argument.call);
    }
  }

  void add(const std::string& layer, Values outputs) {
    calls_[layer].push_back(std::move(outputs));
  }
  std::size_t count(const std::string& layer) { return calls_[layer].size(); }

  /// Nothing while one of them is not there.
  std::optional<Values> values_of(const Arguments& arguments) {
    Values values;
    for (const auto& [layer, call, output, number] : arguments.all) {
      const auto index = static_cast<std::size_t>(call - first_calls_.at(layer));
      if (!number && (index >= count(layer) ||
                      static_cast<std::size_t>(output) >= calls_[layer][index].size()))
        return std::nullopt;
      values.push_back(number ? Value{.number = number} : calls_[layer][index][output]);
    }
    return values;
  }

 private:
  std::map<std::string, Index> first_calls_;
  std::map<std::string, std::vector<Values>> calls_;
};

class Wiring {
 public:
  explicit Wiring(Translation& translation) : translation_(translation) {}

  Values call(const SavedLayer& layer, Values operands, Mode mode) {
    spend(1 + std::ssize(operands));
    if (layer.type == "InputLayer") return operands;
    if (!layer.is_model()) return {translated(layer, std::move(operands), mode)};
    // In Keras 3, only a layer's own flag counts.
    mode.is_frozen |= !translation_.is_of_keras_3 && !layer.config["trainable"].flag(true);
    if (!layer.is_sequential()) return functional(layer, operands, mode);
    for (const SavedLayer& next : layer.layers) operands = call(next, std::move(operands), mode);
    return operands;
  }

 private:
  void spend(Index steps) {
    steps_ += steps;
    if (steps_ > kMostSteps) refuse("its layers are called too often");
  }

  Value translated(const SavedLayer& layer, Values operands, Mode mode) {
    try {
      LayerCall use{translation_, layer, std::move(operands), mode};
      for (Value& operand : use.operands) {
        if (operand.ending != Ending::none) operand = {applied(use, operand)};
      }
      return rule_for(layer)->translate(use);
    } catch (const Error& error) {
      refuse("cannot take the layer {:?} ({}): {}", layer.path, layer.type, error.what());
    }
  }

  /// The function did not end the model after all.
  static int applied(const LayerCall& use, const Value& value) {
    const std::string name(name_of(value.ending, kEndingNames));
    if (value.ending != Ending::sigmoid) return use.step(name, {value.layer});
    return use.step("activation", {value.layer}, {{"activation", name}});
  }

  Values functional(const SavedLayer& model, const Values& inputs, Mode mode) {
    const Arguments starts = arguments_in(model.config["input_layers"]);
    const Arguments ends = arguments_in(model.config["output_layers"]);
    if (starts.all.size() != inputs.size()) {
      refuse("the model {:?} takes {}, but gets {}", model.name,
             counted(std::ssize(starts.all), "input"), inputs.size());
    }
    Results results;
    results.expect(ends);
    for (std::size_t i = 0; i < inputs.size(); ++i) results.add(starts.all[i].layer, {inputs[i]});
    std::vector<std::vector<Arguments>> calls;
    calls.reserve(model.layers.size());
    for (const SavedLayer& layer : model.layers) calls.push_back(calls_of(layer, results));

    // The second call of a layer may wait for layers that are listed after it.
    for (bool goes_on = true; std::exchange(goes_on, false);) {
      for (std::size_t i = 0; i < calls.size(); ++i) {
        goes_on |= make_next_call(model.layers[i], calls[i], mode, results);
      }
    }
    const std::optional<Values> outputs = results.values_of(ends);
    if (!outputs) refuse("the layers of the model {:?} do not lead to its output", model.name);
    return *outputs;
  }

  std::vector<Arguments> calls_of(const SavedLayer& layer, Results& results) {
    std::vector<Arguments> calls;
    for (const Config& given : layer.calls.items()) {
      results.expect(calls.emplace_back(arguments_in(given)));
      spend(1 + std::ssize(calls.back().all));
    }
    return calls;
  }

  /// False if it has none left, or that must wait.
  bool make_next_call(const SavedLayer& layer, const std::vector<Arguments>& calls, Mode mode,
                      Results& results) {
    const std::size_t next = results.count(layer.name);
    spend(next < calls.size() ? 1 + std::ssize(calls[next].all) : 1);
    const auto operands = next < calls.size() ? results.values_of(calls[next]) : std::nullopt;
    if (!operands) return false;
    // Keras 3's fit overrides what the call says.
    mode.is_inference |= !translation_.is_of_keras_3 && calls[next].is_inference;
    results.add(layer.name, call(layer, *operands, mode));
    return true;
  }

  Translation& translation_;
  Index steps_ = 0;
};

}  // namespace

std::vector<Value> translate_model(Translation& translation, const SavedLayer& model,
                                   const std::vector<Value>& inputs) {
  return Wiring(translation).call(model, inputs, {});
}

}  // namespace covey::keras
