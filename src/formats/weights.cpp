#include "formats/weights.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "formats/export.hpp"
#include "formats/imported_model.hpp"
#include "formats/onnx_origin.hpp"
#include "formats/safetensors.hpp"
#include "formats/snapshot.hpp"
#include "hdf5/bundle.hpp"

namespace covey {
namespace {

Mapping map_whole(const std::string& file) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(file, error);
  if (error) refuse("cannot read {}: {}", file, error.message());
  if (size == 0) refuse("{} is empty", file);
  return Mapping::of_file(file, 0, size);
}

/// Refuses, with the remedy, the files that are most often given in place of weights.
void refuse_other_formats(const std::string& file, std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("PK\3\4") || text.starts_with('\x80')) {
    refuse(
        "{} is a zip archive or a pickle, as torch.save writes, which only Python can read. "
        "Convert the state dict there:\n"
        "  import torch, safetensors.torch\n"
        "  state = torch.load({:?}, map_location=\"cpu\", weights_only=True)\n"
        "  state = {{name: tensor.contiguous() for name, tensor in state.items()}}\n"
        "  safetensors.torch.save_file(state, \"weights.safetensors\")",
        file, file);
  }
  if (text.starts_with("version https://git-lfs")) {
    refuse("{} is only a pointer to the weights; fetch them with git lfs pull", file);
  }
}

Weights from_safetensors(const std::string& file, Safetensors contents) {
  return {file, std::move(contents.arrays), Origin::of(contents.metadata, file)};
}

/// One of Covey's own exports has its mean and deviation in the network.
Weights from_import(const std::string& file) {
  ImportedModel model = import_model(file);
  const Metadata metadata = OnnxOrigin::of(model.file).metadata;
  Weights weights{file, std::move(model.weights), Origin::of(metadata, file)};
  if (metadata.empty()) return weights;
  const Graph graph = read_graph(model.file, {});
  const std::vector<Port>& inputs = graph.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i)
    weights.origin.inputs[inputs.size() > 1 ? inputs[i].name : ""].normalization =
        normalization_of(graph, i);
  return weights;
}

Weights from_hdf5(const std::string& file) {
  Weights weights{.file = file, .arrays = read_weights_group(file), .may_have_more = true};
  if (peek_text(file, "settings").empty()) return weights;
  const Snapshot heading = read_heading(file);
  weights.origin = Origin::of(heading.description, heading.provenance);

  return weights;
}

}  // namespace

Weights read_weights(const std::string& file) {
  if (is_importable(file)) return from_import(file);
  const Mapping mapping = map_whole(file);
  const bool is_safetensors = looks_like_safetensors(mapping.bytes());
  if (!is_safetensors) refuse_other_formats(file, mapping.bytes());
  if (is_safetensors || lowercase(file).ends_with(".safetensors")) {
    return from_safetensors(file, decode_safetensors(mapping.bytes(), file));
  }
  return from_hdf5(file);
}

}  // namespace covey
