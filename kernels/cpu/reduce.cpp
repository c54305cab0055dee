// Sums along an axis. Their order depends on neither the threads nor the axes before it.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"
#include "kernels/portable/reduce.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

struct Terms {
  const float *x, *factor;

  template <class Lanes>
  HWY_INLINE Vector added_to(Vector sum, Lanes lanes, Index offset) const {
    const Vector value = lanes.load(x + offset);
    return factor != nullptr ? hn::MulAdd(value, lanes.load(factor + offset), sum) : value + sum;
  }
};

/// Along the last axis, if that is short enough for float32.
Kernel sum_rows(const op::Reduce& o, Context& context) {
  return [o, &context] {
    context.parallel(o.shape.outer, context.threads_for(o.x.size), [&](Range rows, int) HWY_ATTR {
      const Terms terms{o.x.data<float>(), o.factor.data<float>()};
      const Index length = o.shape.length;
      for (Index row = rows.begin; row < rows.end; ++row) {
        Vector sum = zeros();
        sweep({0, length},
              [&](auto lanes) HWY_ATTR { sum = terms.added_to(sum, lanes, row * length); });
        o.y.data<float>()[row] = hn::ReduceSum(kFloats, sum);
      }
    });
  };
}

/// Adds up `count` sums, of one channel after another, in float64.
void add_up(const float* sums, Index count, Index channels, float* y) {
  for (Index c = 0; c < channels; ++c) {
    double total = 0;
    for (Index i = c; i < count; i += channels) total += sums[i];
    y[c] = static_cast<float>(total);
  }
}

/// Each run is first summed to one line.
Kernel sum_lines(const op::Reduce& o, Context& context) {
  const Runs runs(o.shape.outer, o.shape.inner, o.x);
  context.reserve(runs.count * runs.width * sizeof(float));
  return [=, &context] {
    auto* lines = context.workspace<float>();
    context.parallel(runs.count, context.threads_for(o.x.size), [&](Range part, int) HWY_ATTR {
      const Terms terms{o.x.data<float>(), o.factor.data<float>()};
      for (Index run = part.begin; run < part.end; ++run) {
        float* sums = lines + run * runs.width;
        std::fill_n(sums, runs.width, 0.0F);
        runs.sweep_lines(run, [=](Index line, auto lanes) HWY_ATTR {
          lanes.store(terms.added_to(lanes.load(sums), lanes, line), sums);
        });
      }
    });
    const Index count = runs.per_sample * runs.width, inner = o.shape.inner;
    context.parallel(o.shape.outer, context.threads_for(o.shape.outer * count),
                     [&](Range part, int) {
                       for (Index n = part.begin; n < part.end; ++n)
                         add_up(lines + n * count, count, inner, o.y.data<float>() + n * inner);
                     });
  };
}

Kernel reduce(const op::Reduce& o, Context& context) {
  if (o.kind == op::Reduce::Kind::max)
    return in_pieces(portable::work_for<portable::HostValues<float>>(o), o.x.size, context);
  const bool is_row = o.shape.inner == 1 && o.shape.length <= Runs::kLines * kLanes;
  return is_row ? sum_rows(o, context) : sum_lines(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Reduce, reduce)

}  // namespace covey::cpu
#endif
