// Sums, means and extremes along axes, and the softmax.
#include <algorithm>

#include "base/error.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::tracing {
namespace {

constexpr std::array kTypes{"sum", "mean", "max", "min"};
constexpr std::array kPools{"global_sum_pool", "global_avg_pool", "global_max_pool"};

/// It leaves the axes as sides of 1.
Value within_samples(Reduction how, const Value& x, const Dims& axes) {
  Dims labels(x.rank()), dims = x.view.dims(), held_axes;
  for (const Index axis : axes) labels[axis] = dims[axis] = 1;
  const auto [placed, held] = labelled(x, labels);
  for (Index axis = 0; axis < std::ssize(held); ++axis) {
    if (held[axis] == 1) held_axes.push_back(axis);
  }
  if (held_axes.empty()) return x;
  const bool is_pool = x.has_samples && how != Reduction::min && held.size() <= 4 &&
                       held_axes == all_axes(held.size() - 1);
  const auto kind = static_cast<std::size_t>(how);
  return placed.result(is_pool ? x.tracer->add(kPools[kind], {placed.layer})
                               : x.tracer->add(kTypes[kind], {placed.layer},
                                               {{"axes", held_axes}, {"keep_axes", true}}),
                       dims);
}

void require_several_samples(const Value& x) {
  if (x.tracer->batch() == 1)
    refuse("it works along a first side of 1, which may be the batch; export with a free batch");
}

Value over_batch(Reduction how, const Value& x) {
  require_several_samples(x);
  if (how > Reduction::mean) return within_samples(how, with_whole_batch(x), {x.batch->axis});
  Value y(x.tracer, x.view);
  y.layer = x.tracer->add(how == Reduction::sum ? "batch_sum" : "batch_mean", {x.layer});
  return y;
}

Value along_axis(const std::string& type, const Value& x, Index axis) {
  axis = axis_within(axis, x.rank());
  if (x.is_batch(axis)) require_several_samples(x);
  if (x.is_batch(axis) && x.tracer->batch() > 1) return along_axis(type, with_whole_batch(x), axis);
  const auto [placed, held] = along(x, axis);
  return placed.result(x.tracer->add(type, {placed.layer}, {{"axis", held}}));
}

}  // namespace

Value reduce(Reduction how, const Value& x, const Dims& axes, bool keep_axes) {
  const Dims named = axes_within(axes, x.rank());
  if (named.empty()) return x;
  if (x.is_constant() && std::ranges::any_of(*x.numbers, &Number::fills_shape))
    refuse("it counts the places in a shape");
  Value y = within_samples(how, x, named);
  if (x.batch && has(named, x.batch->axis)) {
    if (y.batch) y.batch->inner = 1;  // what shared the batch's axis has been reduced
    y = over_batch(how, y);
  }
  return keep_axes ? y : reshape(y, permuted(y.dims(), without(all_axes(x.rank()), named)));
}

Value softmax(const Value& x, Index axis) { return along_axis("softmax", x, axis); }

Value log_softmax(const Value& x, Index axis) { return along_axis("log_softmax", x, axis); }

}  // namespace covey::tracing
