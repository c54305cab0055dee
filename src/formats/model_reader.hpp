#pragma once

#include "formats/blocks.hpp"
#include "formats/model_file.hpp"

namespace covey {

/// Makes a graph of a model file's layers, one by one. A layer's keys are its operation's
/// attributes, so this knows only what all layers share.
class ModelReader {
 public:
  /// The `table` is [input].
  ModelReader(const std::string& name, const Property& table, const ModelEnds& ends);

  void read_layer(const ListedLayer& layer);
  /// Refuses a layer that leads nowhere.
  void check_all_are_read() const;
  void check_names_of_weights() const;

  Graph& graph() { return graph_; }

 private:
  int add_nodes(const OperationType& type, const Property& attributes,
                const std::vector<int>& inputs);
  void read_parameters(int node, const Property& layer);
  Property attributes_of(const ListedLayer& layer) const;
  Index output_count(const Property& word) const;
  int output_of(int layer) const { return graph_.layers()[layer].output(); }
  std::vector<int> inputs_of(const ListedLayer& layer) const;

  Graph graph_;
  std::optional<Index> outputs_;
  std::vector<std::string> places_;  ///< of the layers after the input
};

/// Has `value` and all within it name another place in messages.
void relocate(Property& value, const std::string& place);

}  // namespace covey
