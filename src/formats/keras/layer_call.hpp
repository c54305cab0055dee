#pragma once

#include <functional>
#include <set>

#include "formats/keras/saved_model.hpp"
#include "tracing/operations.hpp"

namespace covey::keras {

using tracing::Attributes, tracing::Dims, tracing::Value, tracing::Values;

/// What a layer is called with, or gives.
struct KerasTensor {
  Value x;                       ///< in Keras's shape
  Ending ending = Ending::none;  ///< yet to be applied, since the model may end here
  bool is_turned = false;        ///< its channels are the first axis after the batch
  std::string keyword;           ///< that it is passed by
};
using KerasTensors = std::vector<KerasTensor>;

/// What all layers are translated into, and from.
struct Translation {
  ModelBuilder builder;
  NamedArrays weights;
  bool is_of_keras_3 = true;
  bool keeps_modes_of_calls = false;
  tracing::Tracer tracer{builder, 3};  ///< a batch whose samples it refuses to pair
  std::set<std::string> taken;         ///< the weights that a layer has already
  std::map<std::string, int> counts;   ///< of Covey's layers, by name

  Value constant(const Config& array);
  /// The layer that has x, with the channels last if it `is_turned`.
  int layer_of(const Value& x, bool is_turned);
  Value value_of(int layer, bool is_turned);
};

/// How the models around a layer use it.
struct Mode {
  bool is_frozen = false;
  bool is_inference = false;  ///< even in training
};

using Keywords = std::map<std::string, Config>;

/// One use of a layer: what its rule reads, and where it writes. Rules compute with the tracer's
/// operations. Those hold for one size of the input, so where Keras's take any, or have weights,
/// rules add Covey's layers themselves.
struct LayerCall {
  Translation& translation;
  const SavedLayer& layer;
  Mode mode;
  Keywords keywords;  ///< of the call; `args` has those that were passed by position
  Values inputs;
  std::vector<std::string> input_keywords;
  bool is_turned = false;  ///< as the inputs and the result all are

  Config operator[](const std::string& key) const { return layer.config[key]; }
  Config keyword(const std::string& key) const;
  /// Its only one.
  const Value& input() const;
  Index channel_axis() const;
  Index channels() const { return input().side(channel_axis()); }
  /// A number for each spatial axis, under this key.
  Dims lengths(const std::string& key, Index if_null = 1) const;
  /// Those of the first input that this key names, ascending. The batch's is refused.
  Dims axes(const std::string& key = "axis") const;

  /// Adds one of Covey's layers, which gets the values `from` with their channels last. It has the
  /// name of this one, and then its own if it has any.
  Value add(ImportedLayer part, const Values& from = {}) const;
  /// A step on the way, which is named after its type.
  Value step(const std::string& type, const Values& from, Attributes attributes = {}) const {
    return add({.name = type, .type = type, .attributes = std::move(attributes)}, from);
  }
  /// One side may be -1, and then follows the input's size.
  Value reshaped(const Value& x, const Dims& sample) const {
    return step("rearrange", {x}, {{"shape", sample}});
  }

  bool has(std::string_view role) const;
  const Array& array(std::string_view role) const;
  /// The variable, with the penalty of its regulariser. From its second use on, it is tied.
  ImportedParameter take(const std::string& role, const std::string& regularizer = "") const;
  /// Likewise as a value, which starts anew as `fill` or else at random.
  Value parameter(const std::string& role, std::optional<double> fill = {}) const;
};

/// What a rule gives.
struct Result {
  Result(const Value& x, Ending last = Ending::none) : outputs{x}, ending(last) {}
  explicit Result(Values several) : outputs(std::move(several)) {}

  Values outputs;
  Ending ending = Ending::none;
};

/// Translates the layers of one family, such as "Conv" for Conv1D, Conv2D and Conv3D.
struct Rule {
  enum class Takes : std::uint8_t {
    literal,  ///< any axes; the last of its result is the channels
    images,   ///< the channels where the layer's `data_format` says
    aligned,  ///< inputs of one rank, with the channels where the widest has them
  };

  std::string_view family;
  Takes takes;
  std::function<Result(const LayerCall&)> translate;
};

// Each is in the file of its name, in layers/.
std::vector<Rule> activation_rules();
std::vector<Rule> attention_rules();
std::vector<Rule> filter_rules();
std::vector<Rule> merging_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> random_rules();
std::vector<Rule> spatial_rules();
/// Those of `keras.ops`, by the module that has their classes.
const std::map<std::string, std::vector<Rule>>& operation_rules();

/// Null if Covey has no such layer.
const Rule* rule_for(const SavedLayer& layer);
/// Has the call's rule translate it.
KerasTensors translate_call(LayerCall call, const KerasTensors& operands);

// What the rules of several files share.

/// The function that the call's `activation` names.
Result activated(const LayerCall& call, const Value& x);
/// That function as attributes of one of Covey's layers. Empty if it cannot be.
Attributes as_attributes(const LayerCall& call);
bool is_known_activation(const Config& activation);
/// `kind` is that or its logarithm.
Result softmax(const LayerCall& call, Ending kind);
Value leaky_relu(const LayerCall& call);
Value elu(const LayerCall& call);
/// Joins all inputs, two at a time.
Rule arithmetic(std::string_view family, Value (*join)(const Value&, const Value&));
Value concatenate(const LayerCall& call);
tracing::Margins margins_in(const Config& pairs);
/// With a side of 1 as this axis.
Value expand_dims(const Value& x, Index axis);

}  // namespace covey::keras
