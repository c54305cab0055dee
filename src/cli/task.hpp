#pragma once

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "model/model.hpp"

namespace covey {

/// The options that stand in for data, in the commands that can do without.
inline Options options_of(Task& task) {
  const auto set_shape = [&task](const std::string& text) {
    const std::vector<std::string> sides = split_list(text);
    if (sides.size() != 3) refuse("--shape must be height,width,channels, not '{}'", text);
    const auto side = [&](int i) { return option::parse_whole("shape", sides[i], 1, 1 << 20); };
    task.shape = {side(0), side(1), side(2)};
  };
  const auto get_shape = [&task] {
    return task.shape ? fmt::format("{},{},{}", task.shape->height, task.shape->width,
                                    task.shape->channels)
                      : "";
  };
  return {{"shape", "H,W,C", "The images' shape, without --data (default: the model's)", set_shape,
           get_shape, true},
          option::whole({"classes", "N", "The class count, likewise"}, task.classes, 1, 1 << 20)};
}

}  // namespace covey
