#pragma once

#include "formats/imported_model.hpp"
#include "formats/keras/saved_model.hpp"

namespace covey::keras {

/// What a layer is called with, or gives. It has the shape that it has in Keras.
struct Value {
  int layer = kInputLayer;
  Ending ending = Ending::none;  ///< yet to be applied, since the model may end here
  std::optional<double> number;  ///< in place of a layer
};

/// What all layers are translated into, and from.
struct Translation {
  ModelBuilder builder;
  NamedArrays weights;  ///< that no layer has taken as parameters yet
  bool is_of_keras_3 = true;
};

/// How the models around a layer use it.
struct Mode {
  bool is_frozen = false;
  bool is_inference = false;  ///< even in training
};

/// One use of a layer: what its rule reads, and where it writes.
struct LayerCall {
  using Attributes = ImportedLayer::Attributes;

  Translation& translation;
  const SavedLayer& layer;
  std::vector<Value> operands;
  Mode mode;

  Config operator[](const std::string& key) const { return layer.config[key]; }
  /// Its only operand.
  int input() const;
  Shape shape(int of) const { return translation.builder.shape(of); }
  Shape shape() const { return shape(input()); }
  /// A number for each spatial axis, under this key.
  std::vector<Index> lengths(const std::string& key, Index if_null = 1) const;
  /// The axis of a sample that Keras counts with the batch, or from the end.
  int axis(const Config& given, int rank) const;
  /// Refuses the layer unless its `axis` is the channels.
  void require_last_axis() const;

  /// Adds one of Covey's layers. It has the name of this one, and then its own if it has any.
  int add(ImportedLayer part) const;
  /// A step on the way, which is named after its type.
  int step(const std::string& type, const std::vector<int>& inputs,
           Attributes attributes = {}) const;
  /// factor x + offset, with one number of each or one for each channel.
  int scaled(int x, const std::vector<double>& factors,
             const std::vector<double>& offsets = {0}) const;
  /// The same values in another shape, where one side may be -1.
  int reshaped(int x, const std::vector<Index>& sides) const {
    return step("rearrange", {x}, {{"shape", sides}});
  }

  bool has(std::string_view role) const;
  /// The variable stays with the translation.
  const Array& array(std::string_view role) const;
  /// The variable, with the penalty of the regulariser under the key `regularizer`.
  ImportedParameter take(std::string_view role, const std::string& regularizer = "") const;
};

/// This value for each of so many channels.
ImportedParameter constant(Index channels, const std::vector<double>& values);

/// Translates the layers of one family, such as "Conv" for Conv1D, Conv2D and Conv3D.
struct Rule {
  std::string_view family;
  Value (*translate)(const LayerCall&);
};

// Each is in the file of its name, in layers/.
std::vector<Rule> activation_rules();
std::vector<Rule> filter_rules();
std::vector<Rule> merging_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> spatial_rules();

/// Null if Covey has no such layer.
const Rule* rule_for(const SavedLayer& layer);

/// Adds `last`, and after it the function that the call's `activation` names.
Value activated(const LayerCall& call, ImportedLayer last);
/// Whether that knows the function.
bool is_known_activation(const Config& activation);

}  // namespace covey::keras
