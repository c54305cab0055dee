#pragma once

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "model/model_file.hpp"

namespace covey {

/// The options that stand in for data, in the commands that can do without.
inline Options options_of(ModelEnds& ends) {
  ends = ModelEnds::of({});
  const auto set_shape = [&ends](const std::string& text) {
    const std::vector<std::string> sides = split_list(text);
    if (sides.size() < 2 || sides.size() > 4) {
      refuse("--shape must be 2 to 4 numbers, such as height,width,channels, not '{}'", text);
    }
    Shape shape;
    for (const std::string& side : sides) {
      shape.append(option::parse_whole("shape", side, 1, 1 << 20));
    }
    ends.inputs[0].shape = shape;
  };
  const auto get_shape = [&ends] {
    const std::optional<Shape>& shape = ends.inputs[0].shape;
    return shape ? fmt::format("{}", fmt::join(*shape, ",")) : "";
  };
  return {{"shape", "H,W,C",
           "Or L,C or D,H,W,C: a sample's shape, without --data (default: the model's)", set_shape,
           get_shape, true},
          option::whole({"classes", "N", "The class count, likewise"}, ends.outputs[0].size, 1,
                        1 << 20)};
}

}  // namespace covey
