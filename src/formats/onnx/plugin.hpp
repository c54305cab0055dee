#pragma once

#include <string>

#include "formats/onnx/file.hpp"
#include "formats/safetensors.hpp"
#include "graph/graph.hpp"
#include "graph/normalization.hpp"

namespace covey {

/// What a file gives for each sample.
struct OnnxOutput {
  std::string name;
  Shape shape;
  Normalization scaling;  ///< which is undone, unless it is empty
};

/// One of the two functions below. They are in libcovey-onnx.so, because Protobuf and Abseil come
/// as some sixty libraries, which every rank of every job would otherwise load.
void* onnx_plugin_entry(const char* name);

}  // namespace covey

/// False if the bytes are no ONNX model.
extern "C" [[gnu::visibility("default")]] bool covey_decode_onnx(std::span<const std::byte> bytes,
                                                                 covey::from_onnx::File& file);

/// Sets `bytes` to an ONNX file of the graph as it is evaluated: scaled pixels in, and channels
/// first at both ends. `weights` must fit it. False if the file would be too large.
extern "C" [[gnu::visibility("default")]] bool covey_encode_onnx(
    const covey::Graph& graph, const std::vector<covey::OnnxOutput>& outputs,
    const covey::NamedArrays& weights, const covey::Metadata& metadata, std::string& bytes);
