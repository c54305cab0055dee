#pragma once

#include <functional>
#include <optional>

#include "graph/operation.hpp"

/// A model file's list of layers, with its blocks unrolled and its names looked up.
namespace covey {

inline constexpr int kMaxLayers = 4096;

/// Other layers go by their index in the unrolled list, which the input begins.
struct ListedLayer {
  const OperationType& type;
  std::string name;
  Property table;  ///< with the arguments of its block filled in
  std::vector<int> from;
  std::optional<int> like;
};

/// Calls `take` for each layer of the file `root`, in order.
void unroll_layers(const Property& root, const std::function<void(const ListedLayer&)>& take);

}  // namespace covey
