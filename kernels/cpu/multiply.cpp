// Products of images, and what their gradients need.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/multiply.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

Kernel multiply_alike(const op::Multiply& o, Context& context) {
  return [o, &context] {
    context.parallel(o.x.size, context.threads_for(o.x.size), [&](Range part, int) HWY_ATTR {
      const float* x = o.x.data<float>();
      const float* factor = o.factor.data<float>();
      sweep(part, [=, y = o.y.data<float>()](auto lanes)
                      HWY_ATTR { lanes.store(lanes.load(x) * lanes.load(factor), y); });
    });
  };
}

Kernel multiply_channels(const op::Multiply& o, Context& context) {
  const Runs runs(o.batch, o.channels, o.x);
  const int threads = context.threads_for(o.x.size);
  const Index stride = round_up(runs.width, kLine);
  context.reserve(threads * stride * sizeof(float));
  return [=, &context] {
    context.parallel(runs.count, threads, [&](Range part, int thread) HWY_ATTR {
      const float* x = o.x.data<float>();
      auto* y = o.y.data<float>();
      float* factors = context.workspace<float>() + thread * stride;  // for a whole line
      for (Index run = part.begin; run < part.end; ++run) {
        const float* factor = o.factor.data<float>() + run / runs.per_sample * o.channels;
        for (Index i = 0; i < runs.width; i += o.channels)
          std::copy_n(factor, o.channels, factors + i);
        runs.sweep_lines(run, [=](Index line, auto lanes) HWY_ATTR {
          lanes.store(lanes.load(x + line) * lanes.load(factors), y + line);
        });
      }
    });
  };
}

Kernel multiply(const op::Multiply& o, Context& context) {
  return o.factor.size == o.x.size ? multiply_alike(o, context) : multiply_channels(o, context);
}

/// Adds up a sample's `count` sums, of one channel after another, in float64.
void add_up(const float* sums, Index count, Index channels, float* y) {
  for (Index c = 0; c < channels; ++c) {
    double total = 0;
    for (Index i = c; i < count; i += channels) total += sums[i];
    y[c] = static_cast<float>(total);
  }
}

/// Each run is first summed to one line.
Kernel sum_over_pixels(const op::SumOverPixels& o, Context& context) {
  const Runs runs(o.batch, o.channels, o.x);
  context.reserve(runs.count * runs.width * sizeof(float));
  return [=, &context] {
    auto* lines = context.workspace<float>();
    context.parallel(runs.count, context.threads_for(o.x.size), [&](Range part, int) HWY_ATTR {
      const float* x = o.x.data<float>();
      const float* factor = o.factor.data<float>();
      for (Index run = part.begin; run < part.end; ++run) {
        float* sums = lines + run * runs.width;
        std::fill_n(sums, runs.width, 0.0F);
        runs.sweep_lines(run, [=](Index line, auto lanes) HWY_ATTR {
          lanes.store(hn::MulAdd(lanes.load(x + line), lanes.load(factor + line), lanes.load(sums)),
                      sums);
        });
      }
    });
    const Index count = runs.per_sample * runs.width;
    context.parallel(o.batch, context.threads_for(o.batch * count), [&](Range samples, int) {
      for (Index n = samples.begin; n < samples.end; ++n)
        add_up(lines + n * count, count, o.channels, o.y.data<float>() + n * o.channels);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Multiply, multiply)
COVEY_DISPATCH(op::SumOverPixels, sum_over_pixels)

}  // namespace covey::cpu
#endif
