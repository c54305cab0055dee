#pragma once

#include "model/blueprint.hpp"

namespace covey {

struct OperationType;

/// Makes a graph of a blueprint's layers, one by one. A layer's keys are its operation's
/// attributes, so this knows only what all layers share.
class ModelReader {
 public:
  explicit ModelReader(const std::string& name) : graph_(name) {}

  void read_input(const Blueprint::Layer& layer, const InputEnd& end);
  /// `outputs` is what that word stands for in its keys, if that is known.
  void read_layer(const Blueprint::Layer& layer, std::optional<Index> outputs = {});

  Graph& graph() { return graph_; }

 private:
  int add_nodes(const OperationType& type, const Property& attributes,
                const std::vector<int>& inputs, const Property* stored);
  int add_with_storage(const OperationType& type, const Property& attributes,
                       const std::vector<int>& inputs, const Property& stored);
  Property attributes_of(const OperationType& type, const Blueprint::Layer& layer,
                         std::optional<Index> outputs) const;
  int output_of(int layer) const { return graph_.layers()[layer].output(); }
  std::vector<int> inputs_of(const OperationType& type, const Blueprint::Layer& layer) const;

  Graph graph_;
};

}  // namespace covey
