#pragma once

#include "formats/imported_model.hpp"
#include "formats/onnx/site.hpp"

/// The inputs and the outputs of a file, whose axes ONNX does not name.
namespace covey::from_onnx {

struct Entrance {
  Port port;
  Shape shape;  ///< of Covey's input, with stand-ins for the sides that the file leaves free
  Dims dims;    ///< of a sample in the file, likewise
  bool has_channels_last = false;
};

/// Refuses an input that has not an axis for the batch and up to four others. `samples` are for the
/// first one.
std::vector<Entrance> entrances_of(const File& file, const GivenSamples& samples);
/// The size of the batch that the file's shapes are worked out for.
Index batch_of(const std::vector<Entrance>& entrances);
/// The input layer, as the file sees it.
Value entered(Tracer& tracer, int layer, const Entrance& entrance);

/// The layer that gives `output` with its channels last, less a last function that a loss applies.
std::pair<int, Ending> exit_of(Value output, const Entrance& entrance);

}  // namespace covey::from_onnx
