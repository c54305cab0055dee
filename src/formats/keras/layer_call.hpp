#pragma once

#include <functional>
#include <set>

#include "formats/keras/saved_model.hpp"
#include "model/model_builder.hpp"

namespace covey::keras {

/// What a layer is called with, or gives.
struct Value {
  int layer = 0;
  Ending ending = Ending::none;  ///< yet to be applied, since the model may end here
  bool is_turned = false;        ///< Keras's first axis, the channels, is its last
  Config constant;               ///< a number or an array, in place of a layer
  std::string keyword;           ///< that it is passed by
};

/// What all layers are translated into, and from.
struct Translation {
  ModelBuilder builder;
  NamedArrays weights;
  bool is_of_keras_3 = true;
  std::set<std::string> taken;        ///< the weights that a layer has already
  std::map<std::string, int> counts;  ///< of Covey's layers, by name
};

/// How the models around a layer use it.
struct Mode {
  bool is_frozen = false;
  bool is_inference = false;  ///< even in training
};

using Keywords = std::map<std::string, Config>;
using Sides = std::vector<Index>;
inline Sides sides_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// One use of a layer: what its rule reads, and where it writes.
struct LayerCall {
  using Attributes = ImportedLayer::Attributes;

  Translation& translation;
  const SavedLayer& layer;
  Mode mode;
  Keywords keywords;  ///< of the call; `args` has those that were passed by position
  std::vector<int> inputs;
  std::vector<std::string> input_keywords;
  bool is_turned = false;  ///< as the inputs and the result all are

  Config operator[](const std::string& key) const { return layer.config[key]; }
  Config keyword(const std::string& key) const;
  /// Its only one.
  int input() const;
  Shape shape(int of) const { return translation.builder.shape(of); }
  Shape shape() const { return shape(input()); }
  /// A number for each spatial axis, under this key.
  Sides lengths(const std::string& key, Index if_null = 1) const;
  /// Where a sample has the axis that Keras counts with the batch, or from the end.
  int axis(Index given, int rank) const;
  /// Those of the first input, in Keras's order. Null is the last.
  Sides axes(const Config& given) const;

  /// Adds one of Covey's layers. It has the name of this one, and then its own if it has any.
  int add(ImportedLayer part) const;
  /// A step on the way, which is named after its type.
  int step(const std::string& type, const std::vector<int>& from, Attributes attributes = {}) const;
  int function(const std::string& name, int x) const {
    return step("activation", {x}, {{"activation", name}});
  }
  int scaled(int x, double factor) const { return step("scale", {x}, {{"factor", factor}}); }
  /// The arithmetic of this type, with a number on the right.
  int with(const std::string& type, int x, double right) const {
    return step(type, {x, number(right)});
  }

  int constant(const std::vector<double>& values, const Shape& sides) const;
  int constant(const Config& array) const { return constant(array.numbers(), array.shape()); }
  int number(double value, int rank = 0) const { return constant({value}, Shape::filled(rank, 1)); }
  /// 0, 1, 2 and so on, in this shape.
  int counting(const Shape& sides) const;

  /// The same values in another shape, where one side may be -1.
  int reshaped(int x, const Sides& sides) const {
    return step("rearrange", {x}, {{"shape", sides}});
  }
  int transposed(int x, const Sides& order) const;
  /// With more or fewer sides of 1 in front.
  int widened(int x, int rank) const;
  /// A value of Keras's shape, ready to be broadcast against the first input.
  int fitted(int x) const;
  /// For a function of the last axis alone, these axes become one such.
  int along(const Sides& chosen, const std::function<int(int)>& apply) const;

  bool has(std::string_view role) const;
  const Array& array(std::string_view role) const;
  /// The variable, with the penalty of its regulariser. From its second use on, it is tied.
  ImportedParameter take(const std::string& role, const std::string& regularizer = "") const;
  /// Likewise as a value, which starts anew as `fill` or else at random.
  int parameter(const std::string& role, std::optional<double> fill = {}) const;
};

/// What a rule gives. Most layers have no output but the first.
struct Result {
  int layer;
  Ending ending = Ending::none;
  std::vector<int> others;
};

/// Translates the layers of one family, such as "Conv" for Conv1D, Conv2D and Conv3D.
struct Rule {
  enum class Takes : std::uint8_t {
    literal,  ///< inputs in Keras's shapes
    images,   ///< the channels last, whatever the layer's `data_format`
    aligned,  ///< inputs of one rank, turned if the widest is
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
std::vector<Value> translate_call(LayerCall call, std::vector<Value> operands);

// What the rules of several files share.

/// Adds `last`, and after it the function that the call's `activation` names.
Result activated(const LayerCall& call, ImportedLayer last);
/// Whether that knows the function.
bool is_known_activation(const Config& activation);
/// `kind` is that or its logarithm.
Result softmax(const LayerCall& call, Ending kind);
Result leaky_relu(const LayerCall& call);
Result elu(const LayerCall& call);
/// Joins all inputs by the arithmetic of this type.
Rule arithmetic(std::string_view family, const std::string& type);
Result concatenate(const LayerCall& call);
/// NumPy's, of one value or two. The equation has the batch too.
int einsum(const LayerCall& call, const std::string& equation, const std::vector<int>& values);

}  // namespace covey::keras
