#include "tracing/chance.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "tracing/layout.hpp"
#include "tracing/patterns.hpp"

namespace covey::tracing {
namespace {

Value dropped(const Value& x, const Dims& mask, double rate) {
  Dims axes = own_axes(x);
  std::erase_if(axes, [&](Index axis) { return mask[axis] == 1; });
  if (!axes.empty() && mask == x.view.dims()) return dropout(x, rate);
  if (axes.empty())
    return in_place_of(x, x.tracer->add("drop_path", {x.layer}, {{"rate", rate}}), x.view);
  const Placed rows = as_rows(x, axes);
  return rows.result(x.tracer->add("drop_channels", {rows.layer}, {{"rate", rate}}));
}

}  // namespace

Value dropout(const Value& x, double rate, const Dims& shared) {
  if (rate == 0) return x;
  if (!x.has_samples) refuse("it drops weights or constants");
  if (!shared.empty()) {
    Dims mask = x.view.dims();
    for (const Index axis : axes_within(shared, x.rank())) mask[axis] = 1;
    return dropped(x, mask, rate);
  }
  return in_place_of(x, x.tracer->add("dropout", {x.layer}, {{"rate", rate}}), x.view);
}

Value random(Tracer& tracer, const std::string& distribution, const Dims& dims) {
  if (dims.empty() || dims.front() != tracer.batch())
    refuse("its numbers are not drawn for each sample");
  size_of(dims);
  const Dims shape = dims.size() > 1 ? Dims(dims.begin() + 1, dims.end()) : Dims{1};
  const int layer = tracer.add("random", {tracer.any_samples()},
                               {{"distribution", distribution}, {"shape", shape}});
  return reshape(tracer.value_of(layer), dims);
}

Optional masked(const Value& x, const Value& mask) {
  if (!x.has_samples || !mask.has_samples || x.tracer->is_literal()) return std::nullopt;
  Tracer& tracer = *x.tracer;
  const std::optional<Mask> found = as_mask(tracer, mask.layer);
  if (!found) return std::nullopt;
  const std::string reason = "it uses a random mask for more than dropping parts of one value";
  for (const int layer : found->layers) {
    if (tracer.readers(layer) > (layer == mask.layer ? 0 : 1)) refuse("{}", reason);
    if (tracer.is_closed(layer)) refuse("{}", reason);
    tracer.close(layer, reason);
  }
  const Value whole = broadcast(x, mask.dims()), gate = with_rank(mask, whole.rank());
  if (are_paired(whole, gate)) refuse("its mask is not drawn for each sample");
  const Value y = dropped(whole, gate.view.dims(), 1 - found->chance);
  // Evaluation takes the mask's mean, which is 1 unless the model leaves its scaling out.
  const double mean = found->factor * found->chance;
  return std::abs(mean - 1) < 1e-6 ? y : y * mean;
}

}  // namespace covey::tracing
