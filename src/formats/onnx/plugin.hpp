#pragma once

#include <string>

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

}  // namespace covey

/// The one entry of libcovey-onnx.so. It is a plug-in because Protobuf and Abseil come as some
/// sixty libraries, which every rank of every job would otherwise load.
///
/// Sets `bytes` to an ONNX file of the graph as it is evaluated: scaled pixels in, and channels
/// first at both ends. `weights` must fit it. False if the file would be too large.
extern "C" [[gnu::visibility("default")]] bool covey_encode_onnx(const covey::Graph& graph,
                                                                 const covey::OnnxOutput& output,
                                                                 const covey::NamedArrays& weights,
                                                                 const covey::Metadata& metadata,
                                                                 std::string& bytes);
