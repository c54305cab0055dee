#pragma once

#include <functional>

#include "base/arrays.hpp"
#include "base/text.hpp"
#include "formats/keras/config.hpp"

namespace covey::keras {

/// Whether the table with a `class_name` is of a class that is not Keras's, whatever it is called.
/// An .h5 does not say so of its layers, loss and optimiser.
bool is_custom(const Config& entry);

/// One of a layer's arrays. Files list them in a fixed order, and not reliably by name. A layer
/// that is in several models has the same ones in each.
struct Variable {
  std::string role;  ///< "kernel", or "query/kernel" in a part of the layer
  std::string name;  ///< among a run's weights: "base/conv2d/kernel"
  std::string path;  ///< in the HDF5 of a .keras file: "layers/functional/layers/conv2d/vars/0"
  bool is_trainable = true;
};

/// A layer as its file describes it. A model is a layer with layers of its own.
struct SavedLayer {
  std::string type;  ///< its class, such as "Conv2DTranspose"
  std::string name;  ///< within its model
  std::string path;  ///< after the names of the models that it is nested in, with slashes
  bool is_custom = false;
  Config config;
  Config calls;  ///< in a functional model, the arguments of each
  std::vector<Variable> variables;
  std::vector<SavedLayer> layers;

  /// From the table with its `class_name` and `config`.
  static SavedLayer read(const Config& entry);

  bool is_sequential() const { return type == "Sequential"; }
  bool is_model() const { return is_sequential() || type == "Functional" || type == "Model"; }
  /// Whether it is one of `keras.ops`, or in Keras 2 one of TensorFlow's functions.
  bool is_operation() const;
  bool has_channels_first() const { return config["data_format"].text("") == "channels_first"; }
  /// Its class without the dimensions: "ConvTranspose". TensorFlow's `math.add` is "Add".
  std::string family() const;
  /// Those dimensions, or 0.
  int spatial_axes() const;

  /// Its own and those of all within it, each once.
  std::vector<Variable> all_variables() const;
  /// Itself, and then all within it, in the order of the file.
  void for_each(const std::function<void(const SavedLayer&)>& visit) const;
};

/// What both of Keras's formats hold.
struct SavedModel {
  std::string version;  ///< of the Keras that wrote it
  Config model;
  Config compiled;  ///< the arguments of `compile`, if it was called
  /// Reads the variables of these layers, which must all be of known types.
  std::function<NamedArrays(const SavedLayer& model)> read_weights;

  bool is_of_keras_3() const { return !version.starts_with("1.") && !version.starts_with("2."); }
  /// Whether a call's own `training=` holds. From 3.0 to 3.15, the whole model's overrides it.
  bool keeps_modes_of_calls() const {
    constexpr int kFirstMinor = 16;
    const std::string_view rest = std::string_view(version).substr(version.find('.') + 1);
    const auto minor = parse_number<int>(rest.substr(0, rest.find('.')));
    return !version.starts_with("3.") || minor.value_or(0) >= kFirstMinor;
  }
};

}  // namespace covey::keras
