#include "kernels/apart.hpp"

#include <algorithm>

namespace covey::op {

Apart taken_apart(const Op& operation, Type type, const Room& room) {
  Apart apart{.bare = operation};
  if (std::holds_alternative<Pass>(operation)) return apart;
  for (const auto& [shape, stored, stages] : apart.bare.inputs()) {
    if (stages->empty() && stored->whole() && stored->whole().type == type) continue;
    const Tensor ready = room(shape.size());
    stages->push_back(storing(ready));
    apart.before.push_back({shape, std::exchange(*stored, ready), std::exchange(*stages, {})});
  }
  if (const std::optional<End> output = apart.bare.output()) {
    Stages& stages = *output->stages;
    const Tensor first = std::ranges::find(stages, Stage::Kind::store, &Stage::kind)->y;
    if (stages.size() == 1 && first.type == type) return apart;
    const Tensor raw = first.type == type ? first : room(first.size);
    if (first.type == type && stages.front().kind == Stage::Kind::store)
      stages.erase(stages.begin());
    apart.after.push_back({output->shape, raw, std::exchange(stages, {storing(raw)})});
  }
  return apart;
}

}  // namespace covey::op
