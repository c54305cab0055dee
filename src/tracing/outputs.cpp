#include "tracing/outputs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tracing/operations.hpp"

namespace covey::tracing {
namespace {

/// The function that gave y, if a loss can apply it to the last axis of `channels` instead.
Ending ending_of(const Value& y, Index channels) {
  const ImportedLayer* layer = y.tracer->find(y.layer);
  if (layer == nullptr) return Ending::none;
  if (layer->type == "activation") {
    const bool is_sigmoid = std::get<std::string>(layer->attributes.at("activation")) == "sigmoid";
    return is_sigmoid ? Ending::sigmoid : Ending::none;
  }
  if (!layer->type.ends_with("softmax")) return Ending::none;
  const Dims held = y.tracer->sides(y.layer);
  const Index axis = std::get<Index>(layer->attributes.at("axis"));
  if (held[axis] != channels) return Ending::none;
  const View::Run last = channels > 1 ? y.view.runs().back() : View::Run{1, size_after(held, axis)};
  if (last.size % channels != 0 || last.stride != size_after(held, axis)) return Ending::none;
  return layer->type == "softmax" ? Ending::softmax : Ending::log_softmax;
}

}  // namespace

bool is_vector(const Value& y) {
  const Dims& dims = y.view.dims();
  const Dims held = y.layer < 0 ? Dims{} : y.tracer->sides(y.layer);
  return y.rank() <= 2 || (size_of(dims) == std::ranges::max(dims) &&
                           (held.empty() || held.back() == size_of(held)));
}

std::pair<int, Ending> exit_of(Value y, bool is_flat) {
  if (!y.has_samples) refuse("it does not depend on the samples");
  Tracer& tracer = *y.tracer;
  const Ending ending = ending_of(y, is_flat ? size_of(y.view.dims()) : y.side(-1));
  if (ending != Ending::none) y.layer = tracer.find(y.layer)->inputs.front();
  const bool is_pixel = is_flat && y.rank() > 2 && tracer.sides(y.layer).size() > 1;
  if (is_pixel) return {y.layer, ending};
  return {tracer.layer_of(is_flat ? reshape(y, {tracer.batch(), -1}) : y), ending};
}

}  // namespace covey::tracing
