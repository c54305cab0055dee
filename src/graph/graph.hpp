#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/operation.hpp"

namespace covey {

/// An operation applied to earlier nodes. It has one value, which goes by the node's index.
struct Node {
  // A graph is made again from just these four, and its layers.
  int layer = 0;
  std::string_view type;
  Property attributes;
  std::vector<int> inputs;

  std::shared_ptr<const Operation> operation;
  Shape shape;  ///< of one sample's value
  std::vector<Parameter> parameters;
  /// It flattens an image by leaving it as it lies in memory, with the channels last.
  bool memory_order = false;
};

/// Consecutive nodes that the user knows by one name. Its index chooses their random streams.
struct Layer {
  std::string name;
  std::string type;                 ///< as its file calls it
  std::string activation = "none";  ///< likewise
  bool trainable = true;
  Range nodes;

  int output() const { return static_cast<int>(nodes.end) - 1; }
};

/// An input or an output.
struct Port {
  std::string name;
  int node = 0;
};

/// A network, with all its shapes.
class Graph {
 public:
  Graph() = default;
  /// The name is for messages.
  explicit Graph(std::string name) : name_(std::move(name)) {}

  /// The nodes that are added from now on belong to this layer.
  void begin_layer(Layer layer);
  /// Returns the new node, or refuses its attributes or the shapes of its inputs.
  int add(std::string_view type, const Property& attributes, const std::vector<int>& inputs);

  void add_output(Port port) { outputs_.push_back(std::move(port)); }

  const std::string& name() const { return name_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Layer>& layers() const { return layers_; }
  const Layer& layer_of(const Node& node) const { return layers_[node.layer]; }
  /// The inputs are called as their layers are.
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const Node& input_node(std::size_t which = 0) const { return nodes_[inputs_[which].node]; }
  const Node& output_node(std::size_t which = 0) const { return nodes_[outputs_[which].node]; }
  const Shape& input(std::size_t which = 0) const { return input_node(which).shape; }
  const Shape& output(std::size_t which = 0) const { return output_node(which).shape; }
  /// A node's place among the inputs, or their count if it is none.
  int input_index(int node) const;
  /// Whether each sample of an input is to be normalised by its own mean and deviation.
  bool standardizes_samples(std::size_t which = 0) const {
    return input_node(which).attributes.find("standardize") != nullptr;
  }
  bool has_parameters(const Layer& layer) const;
  /// Of a layer's forward pass on one sample.
  Index multiply_adds(const Layer& layer) const;

  void set_trainable(int layer, bool trainable) { layers_[layer].trainable = trainable; }
  /// To rename them, or to say how they are stored.
  std::vector<Parameter>& parameters_of(int node) { return nodes_[node].parameters; }
  /// Has the node `flatten` keep the order of memory, and the weights of `readers` follow it.
  void keep_memory_order(int flatten, const std::vector<int>& readers);

 private:
  std::string name_;
  std::vector<Node> nodes_;
  std::vector<Layer> layers_;
  std::vector<Port> inputs_, outputs_;
  int spatial_axes_ = 0;  ///< the most of any input
};

}  // namespace covey
