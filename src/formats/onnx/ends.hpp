#pragma once

#include "formats/onnx/layers.hpp"

/// The input and the output of a file, whose axes ONNX does not name.
namespace covey::from_onnx {

struct Entrance {
  std::string name;
  Index batch = 1;  ///< a stand-in if the file leaves it free, as for the spatial sides
  Shape shape;      ///< of Covey's input
  Activation value;
  bool has_channels_last = false;
};

/// Refuses a file that has not just one input, with a batch axis and up to four others.
Entrance entrance_of(const File& file, const GivenSamples& samples);

/// The layer that gives `output` with its channels last, less a last function that a loss applies.
std::pair<int, Ending> exit_of(Layers& layers, Activation output, const Entrance& entrance);

}  // namespace covey::from_onnx
