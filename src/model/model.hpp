#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/activation.hpp"
#include "base/image_shape.hpp"

namespace covey {

/// What each kind of layer needs beyond the shapes of its inputs and its output.
namespace layer {

struct Input {};
struct Conv {
  Window window;
  Index groups = 1;
  bool bias = true;
};
struct Dense {
  bool bias = true;
  ImageShape features;  ///< the image that its input is a view of, which orders its weights
};
struct BatchNorm {
  double epsilon = 1e-5;
  double momentum = 0.1;
};
struct MaxPool {
  Window window;
};
struct AveragePool {
  Window window;
};
/// Flattens in PyTorch's order: channel, row, column. Where only dense layers see the result, it
/// is a view of the image instead, and their weights are reordered to match.
struct Flatten {
  bool is_view = false;
};
struct Add {};
struct Concat {};
struct Identity {};
struct Dropout {
  double rate = 0;
};

using Kind = std::variant<Input, Conv, Dense, BatchNorm, MaxPool, AveragePool, Flatten, Add, Concat,
                          Identity, Dropout>;

}  // namespace layer

enum class Initializer : std::uint8_t { pytorch, he, glorot };

struct Layer {
  std::string name;
  std::string type;  ///< as the model file calls it
  layer::Kind kind;
  std::vector<int> inputs;  ///< earlier layers
  ImageShape shape;         ///< of its output
  Activation activation = Activation::none;
  Initializer initializer = Initializer::pytorch;
  bool trainable = true;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
  bool has_weights() const {
    return as<layer::Conv>() != nullptr || as<layer::Dense>() != nullptr ||
           as<layer::BatchNorm>() != nullptr;
  }
};

struct ModelFile {
  std::string name;  ///< a built-in's name, or a path
  std::string text;
};

/// Each scaled pixel becomes (pixel - mean) / deviation, with the numbers of its channel.
struct Normalization {
  std::vector<double> mean, deviation;

  bool operator==(const Normalization&) const = default;
};

/// A network with all its shapes. Layer 0 is the image, and the last one gives the logits.
struct Model {
  ModelFile file;
  std::vector<Layer> layers;
  Normalization normalization;

  const ImageShape& input() const { return layers.front().shape; }
  Index classes() const { return layers.back().shape.size(); }
  const ImageShape& input_of(const Layer& layer) const {
    return layers[layer.inputs.front()].shape;
  }
};

/// What the data says about a model. The file's [input] table fills the gaps.
struct Task {
  std::optional<ImageShape> shape;
  std::optional<Index> classes;
};

/// The built-in model of this name, or else the file at this path.
ModelFile find_model(const std::string& name);
std::vector<std::string_view> builtin_models();

/// Reads the layers and infers their shapes, or refuses with the line and the reason.
Model build_model(const ModelFile& file, const Task& task);

/// The layers with weights that `option` names. A name also covers those that go on from it with a
/// dot, and one that covers none is refused.
std::vector<int> named_layers(const Model& model, const std::vector<std::string>& names,
                              std::string_view option);

/// Stops training the named layers.
void freeze(Model& model, const std::vector<std::string>& names);
/// Stops training all the others, if any are named.
void freeze_except(Model& model, const std::vector<std::string>& names);

/// Whether two files say the same, whatever their comments, spacing and order of keys.
bool same_definition(const ModelFile& one, const ModelFile& other);

/// The multiply-adds of a layer's forward pass on one sample.
Index multiply_adds(const Model& model, const Layer& layer);

}  // namespace covey
