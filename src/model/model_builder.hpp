#pragma once

#include <map>
#include <memory>
#include <variant>

#include "base/arrays.hpp"
#include "model/model_file.hpp"

/// What importers translate their files into: a blueprint and a set of weights. So a run stores,
/// compares and rebuilds an imported graph as it does any other.
///
///   ModelBuilder builder(path);
///   const int image = builder.add_input("image", Shape{28, 28, 1});
///   const int conv = builder.add({.name = "conv2d", .type = "conv", .inputs = {image},
///       .attributes = {{"filters", Index{32}}, {"kernel", Index{3}}, {"bias", false}},
///       .parameters = {{"weight", {"conv2d/kernel", kernel, {3, 2, 0, 1}}}}});
///   return builder.finish({{"maps", conv}}, {.endings = {Ending::softmax}});
namespace covey {

/// A tensor of the file, as one of an operation's parameters.
struct ImportedParameter {
  enum class Use : std::uint8_t {
    trained,   ///< or a running statistic, where the operation has one
    frozen,    ///< saved with the weights, but never updated
    tied,      ///< the same as another layer's of this name, whose use it follows
    constant,  ///< part of the graph: it is not among the weights, and --init none keeps it
  };

  std::string name;  ///< the file's, which it keeps in /weights and in safetensors
  Array array;       ///< in the file's layout, which it keeps too
  /// `array.transpose(axes)`, as NumPy has it, holds the values in the order of PyTorch's tensor.
  /// The shapes need not agree. Empty if `array` is in that order already.
  std::vector<Index> axes;
  Use use = Use::trained;
  double l1 = 0, l2 = 0;  ///< see Parameter
};

/// One layer, in the terms of docs/models.md. Its shapes have the channels last.
struct ImportedLayer {
  using Ends = std::array<Index, 2>;  ///< the padding before and after an axis
  using Value = std::variant<bool, Index, double, std::string, std::vector<Index>,
                             std::vector<double>, std::vector<Ends>>;
  using Attributes = std::map<std::string, Value>;

  std::string name;  ///< for --freeze and messages; one that is taken or unfit is altered
  std::string type;
  std::vector<int> inputs;
  Attributes attributes;  ///< its keys, which may include `activation` and `trainable`
  /// One for each of the operation's: "weight", "bias", "running_mean", "running_var".
  std::map<std::string, ImportedParameter> parameters;
  std::optional<int> like;  ///< the layer whose size it takes, for the types with that key
};

struct ImportedModel {
  ModelFile file;
  NamedArrays weights;
};

/// Collects an importer's layers, and checks each as it comes.
class ModelBuilder {
 public:
  /// Where samples are paired, its shapes are those for a batch of this size.
  explicit ModelBuilder(const std::string& path, Index batch = Graph::kUsualBatch);
  ~ModelBuilder();

  /// `shape` is one sample, with up to 3 spatial axes and then the channels. Data of another size
  /// takes its place wherever the layers allow that. Inputs come before all other layers.
  /// The role is none or `target`.
  int add_input(const std::string& name, const Shape& shape, PortRole role = PortRole::none);
  /// Returns the number by which later layers name it. Refuses attributes, inputs and parameters
  /// that do not fit, and can go on after that.
  int add(ImportedLayer layer);
  /// Null for an input, and for a layer that was refused.
  const ImportedLayer* find(int layer) const;
  void rename(int layer, const std::string& name);
  /// Of one sample of a layer's output.
  Shape shape(int layer) const;
  /// See Form.
  bool is_shared(int layer) const;
  /// If this layer leads to an output, the model refuses inputs of another size.
  void build_size_in(int layer);

  /// The model that ends at the layers `outputs`, without those that do not lead there. Heads get
  /// the size that the data asks for, if they can. A final softmax or sigmoid is no layer, but the
  /// conventions' ending. With roles, all sizes stay as they are, and inputs that nothing reads are
  /// kept. The importer may then set the file's `original` and `warnings`.
  ImportedModel finish(const std::vector<Port>& outputs, const Conventions& conventions);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace covey
