#include "formats/keras/wiring.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey::keras {
namespace {

/// Nested models that call each other twice could otherwise take for ever.
constexpr Index kMostSteps = 2'000'000;

/// A constant, or an output of a call of a layer.
struct Argument {
  std::string keyword, layer;
  Index call = 0, output = 0;
  Config constant;
};

struct Arguments {
  std::vector<Argument> all;
  Keywords keywords;
};

bool is_constant(const Config& config) {
  return config.is_list() ? config.is_set() && std::ranges::all_of(config.items(), is_constant)
                          : config.is_number();
}

/// Keras 2 writes a tensor as [layer, call, output, keywords], with the value in the place of the
/// output if it is a constant. Keras 3 puts the first three in a table.
void collect(const Config& config, Arguments& found) {
  found.keywords.emplace(config.key(), config);
  if (is_constant(config)) return found.all.push_back({config.key(), "", 0, 0, config});
  const Config list = config["config"]["keras_history"].otherwise(config);
  if (!list.is_list() && (!list.is_table() || list.has("class_name"))) return;
  std::vector<Config> items = list.items();
  if (list.is_list() && items.size() >= 3 && items[0].is_text()) {
    found.all.push_back(
        items[0].text() == "_CONSTANT_VALUE"
            ? Argument{.constant = items[2]}
            : Argument{config.key(), items[0].text(), items[1].integer(), items[2].integer()});
    items.erase(items.begin(), items.begin() + 3);
  }
  std::ranges::stable_sort(items, {}, &Config::key);  // as Keras flattens a dictionary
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
  explicit Results(Translation& translation) : translation_(translation) {}

  /// Calls count from where the file starts, which is 1 for some nested models.
  void expect(const Arguments& arguments) {
    for (const Argument& argument : arguments.all) {
      Index& first = first_calls_.try_emplace(argument.layer, argument.call).first->second;
      first = std::min(first, argument.call);
    }
  }

  void add(const std::string& layer, KerasTensors outputs) {
    calls_[layer].push_back(std::move(outputs));
  }
  std::size_t count(const std::string& layer) { return calls_[layer].size(); }

  /// Nothing while one of them is not there.
  std::optional<KerasTensors> values_of(const Arguments& arguments) {
    KerasTensors values;
    for (const auto& [keyword, layer, call, output, constant] : arguments.all) {
      const auto index = static_cast<std::size_t>(call - first_calls_.at(layer));
      if (constant.is_null() && (index >= count(layer) ||
                                 static_cast<std::size_t>(output) >= calls_[layer][index].size()))
        return std::nullopt;
      values.push_back(constant.is_null() ? calls_[layer][index][output]
                                          : KerasTensor{translation_.constant(constant)});
      values.back().keyword = keyword;
    }
    return values;
  }

 private:
  Translation& translation_;
  std::map<std::string, Index> first_calls_;
  std::map<std::string, std::vector<KerasTensors>> calls_;
};

class Wiring {
 public:
  explicit Wiring(Translation& translation) : translation_(translation) {}

  KerasTensors call(const SavedLayer& layer, KerasTensors operands, Mode mode,
                    const Keywords& keywords = {}) {
    spend(1 + std::ssize(operands));
    if (layer.type == "InputLayer") return operands;
    if (!layer.is_model()) return translated({translation_, layer, mode, keywords}, operands);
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

  static KerasTensors translated(const LayerCall& use, const KerasTensors& operands) {
    try {
      return translate_call(use, operands);
    } catch (const Error& error) {
      refuse("cannot take the layer {:?} ({}): {}", use.layer.path, use.layer.type, error.what());
    }
  }

  KerasTensors functional(const SavedLayer& model, const KerasTensors& inputs, Mode mode) {
    const Arguments starts = arguments_in(model.config["input_layers"]);
    const Arguments ends = arguments_in(model.config["output_layers"]);
    if (starts.all.size() != inputs.size()) {
      refuse("the model {:?} takes {}, but gets {}", model.name,
             counted(std::ssize(starts.all), "input"), inputs.size());
    }
    Results results(translation_);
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
    const std::optional<KerasTensors> outputs = results.values_of(ends);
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
    const Keywords& keywords = calls[next].keywords;
    if (translation_.keeps_modes_of_calls && keywords.contains("training")) {
      if (keywords.at("training").is_set())
        refuse(
            "{:?} is called with training=True, which its Keras keeps even to predict; leave that "
            "out",
            layer.path);
      mode.is_inference |= !keywords.at("training").is_null();
    }
    results.add(layer.name, call(layer, *operands, mode, keywords));
    return true;
  }

  Translation& translation_;
  Index steps_ = 0;
};

/// Where a layer's call has an output of `source`, if one has.
std::optional<std::size_t> place_of(const std::string& source, const SavedLayer& layer) {
  for (const Config& given : layer.calls.items()) {
    const std::vector<Argument> all = arguments_in(given).all;
    const auto found = std::ranges::find(all, source, &Argument::layer);
    if (found != all.end()) return found - all.begin();
  }
  return std::nullopt;
}

}  // namespace

std::vector<End> ends_of(const SavedLayer& model, const std::string& key) {
  if (model.is_sequential()) return {End{}};
  std::vector<End> ends;
  for (const Argument& end : arguments_in(model.config[key]).all)
    ends.push_back({end.keyword == key ? end.layer : end.keyword, end.layer});
  return ends;
}

std::vector<const SavedLayer*> way_of(const SavedLayer& model, std::size_t input) {
  if (!model.is_model()) return {&model};
  const std::vector<End> inputs = ends_of(model, "input_layers");
  std::string last = input < inputs.size() ? inputs[input].layer : "";
  std::vector<const SavedLayer*> way;
  for (const SavedLayer& layer : model.layers) {
    const auto place = model.is_sequential() ? 0 : place_of(last, layer);
    if (!place || layer.type == "InputLayer") continue;
    std::ranges::copy(way_of(layer, *place), std::back_inserter(way));
    last = layer.name;
  }
  return way;
}

KerasTensors translate_model(Translation& translation, const SavedLayer& model,
                             const KerasTensors& inputs) {
  return Wiring(translation).call(model, inputs, {});
}

}  // namespace covey::keras
