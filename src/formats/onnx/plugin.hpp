#pragma once

#include <string>

#include "formats/safetensors.hpp"
#include "graph/graph.hpp"

/// The one entry of libcovey-onnx.so. It is a plug-in because Protobuf and Abseil come as some
/// sixty libraries, which every rank of every job would otherwise load.
///
/// Sets `bytes` to an ONNX file of the graph as it is evaluated: scaled pixels (N, C, H, W) in,
/// logits (N, outputs) out. `weights` must fit it. False if the file would be too large.
extern "C" [[gnu::visibility("default")]] bool covey_encode_onnx(const covey::Graph& graph,
                                                                 const covey::NamedArrays& weights,
                                                                 const covey::Metadata& metadata,
                                                                 std::string& bytes);
