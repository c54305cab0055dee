#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/property.hpp"
#include "graph/graph.hpp"
#include "graph/normalization.hpp"
#include "model/conventions.hpp"

namespace covey {

inline constexpr int kMaxLayers = 4096;

/// A graph as plain data, before the data has given it sizes. Every file is read into one.
struct Blueprint {
  /// It names earlier layers by their places in the list, which the inputs begin.
  struct Layer {
    std::string type, name;
    Property table;  ///< the keys of docs/models.md, but for those that are members here
    std::vector<int> from;
    std::optional<int> like;

    /// Of an input, if it has one.
    std::optional<Shape> declared_shape() const;
    /// Whether it is an input with `role = "target"`.
    bool is_target() const { return type == "input" && table.find("role") != nullptr; }
  };
  struct Output {
    std::string name;
    int layer = 0;
    std::optional<Index> size;  ///< what "outputs" stands for where no data gives it
    PortRole role = PortRole::none;
  };

  std::vector<Layer> layers;
  std::vector<Output> outputs;
  std::optional<Conventions> imported;

  /// Whether it brings its own loss.
  bool has_roles() const { return !outputs.empty() && outputs.front().role != PortRole::none; }

  /// The stored form, which docs/files.md describes.
  std::string json() const;
  static Blueprint from_json(std::string_view text, const std::string& source);
  static Blueprint from_toml(std::string_view text, const std::string& source);
};

/// Whether it can name a layer or an output, in lists and in files.
inline bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::none_of(name, [](unsigned char c) {
    return c < ' ' || c == '/' || c == ',';
  });
}

/// What the data asks of a model's inputs and outputs, in their order. The model fills the gaps.
struct InputEnd {
  std::optional<Shape> shape;
  bool standardizes_samples = false;
  Normalization normalization;  ///< either list may be empty
};
struct OutputEnd {
  std::optional<Index> size;
  bool gives_values = false;  ///< rather than logits, so that an imported model keeps its Ending
};
struct ModelEnds {
  std::vector<InputEnd> inputs;
  std::vector<OutputEnd> outputs;
  std::vector<InputEnd> targets;  ///< of which only the shapes count

  /// For the first input and the first output.
  static ModelEnds of(const std::optional<Shape>& input, std::optional<Index> outputs = {}) {
    return {{{input}}, {{outputs}}};
  }
};

/// The value of an output's key `role`.
PortRole read_output_role(const Property& role);

/// Refuses a mistake with its place and the reason. The name is for messages.
Graph graph_of(const Blueprint& blueprint, const std::string& name, const ModelEnds& ends);
/// Nothing if the layers do not fit these ends.
std::optional<Graph> try_graph(const Blueprint& blueprint, const ModelEnds& ends);

}  // namespace covey
