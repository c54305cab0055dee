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

bool is_size_of_batch(const Tracer& tracer, int layer) {
  const ImportedLayer* sum = tracer.find(layer);
  if (sum == nullptr || sum->type != "batch_sum") return false;
  const ImportedLayer* one = tracer.find(sum->inputs.front());
  return one != nullptr && one->type == "constant" &&
         one->attributes.at("values") == ImportedLayer::Value(1.0);
}

/// A layer whose mean over the batch is this one, as far as that is linear in such means.
int before_mean(Tracer& tracer, int layer) {
  const ImportedLayer* found = tracer.find(layer);
  if (found == nullptr || !tracer.is_shared(layer)) return layer;
  const std::string type = found->type;
  std::vector<int> inputs = found->inputs;
  if (type == "batch_mean") return inputs.front();
  if (type == "divide" && is_size_of_batch(tracer, inputs.back())) {
    const ImportedLayer* sum = tracer.find(inputs.front());
    return sum->type == "batch_sum" ? sum->inputs.front() : layer;
  }
  const std::set<std::string_view> linear{"add", "subtract", "scale", "rearrange", "sum", "mean"};
  if (!linear.contains(type)) return layer;
  for (int& input : inputs) input = before_mean(tracer, input);
  return inputs == found->inputs ? layer : tracer.add(type, inputs, found->attributes);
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

int with_same_mean(const Value& y) {
  Tracer& tracer = *y.tracer;
  const int layer = before_mean(tracer, y.layer >= 0 ? y.layer : tracer.holding(y, y.dims()));
  return tracer.add("mean", {layer});
}

}  // namespace covey::tracing
