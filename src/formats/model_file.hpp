#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "graph/normalization.hpp"

/// Model files: lists of layers in TOML.
namespace covey {

struct ModelFile {
  std::string name;  ///< a built-in's name, or a path
  std::string text;
};

/// The built-in model of this name, or else the file at this path.
ModelFile find_model(const std::string& name);
std::vector<std::string_view> builtin_models();

/// What the data asks of a model's two ends. The file's [input] table fills the gaps.
struct ModelEnds {
  std::optional<Shape> input;
  std::optional<Index> outputs;
  bool standardizes_samples = false;
};

/// Refuses a mistake with its line and the reason.
Graph read_graph(const ModelFile& file, const ModelEnds& ends);

/// Whether two files say the same, whatever their comments, spacing and order of keys.
bool same_definition(const ModelFile& one, const ModelFile& other);

/// What the text of a model file asks for. Nothing if it is no model for this many channels.
std::optional<Normalization> normalization_in(const std::string& text, Index channels);

/// The valid `file` with --mean and --std written into it, each unless it is empty.
ModelFile with_normalization(ModelFile file, const Normalization& given, Index channels);

}  // namespace covey
