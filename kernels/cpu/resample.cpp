// Each row of the output first blends whole rows of the input, and then their pixels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/resample.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/portable/resample.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The blend of the rows of x that a row of y is made from. It lies in `room`, unless it is just
/// one of them, and is null if there are none.
const float* blend_rows(const op::Resample& o, const portable::ResampleTable& table, Index row,
                        float* room) {
  const Index length = o.in.width * o.in.channels;
  const float* blend = nullptr;
  const auto add = [&](Index source, double weight) HWY_ATTR {
    const Stored x = Stored(o.x) + source * length;
    const bool is_ready = blend == nullptr && weight == 1 && x.wide != nullptr;
    const float* so_far = std::exchange(blend, is_ready ? x.wide : room);
    if (is_ready) return;
    const Vector share = splat(weight);
    sweep({0, length}, [=](auto lanes) HWY_ATTR {
      const Vector earlier = so_far != nullptr ? lanes.load(so_far) : zeros();
      lanes.store(hn::MulAdd(share, lanes.load(x), earlier), room);
    });
  };
  portable::for_each_source_row(table, o.in, o.out, row, add);
  return blend;
}

void blend_columns(const portable::AxisTable table, const float* x, const ImageShape out,
                   Stored y) {
  for (Index column = 0; column < out.width; ++column, y = y + out.channels) {
    const Range entries{table.starts[column], table.starts[column + 1]};
    sweep({0, out.channels}, [&](auto lanes) HWY_ATTR {
      Vector sum = zeros();
      for (Index i = entries.begin; i < entries.end; ++i) {
        const Vector pixel = lanes.load(x + table.sources[i] * out.channels);
        sum = hn::MulAdd(splat(table.weights[i]), pixel, sum);
      }
      lanes.store(sum, y);
    });
  }
}

Kernel resample(const op::Resample& o, Context& context) {
  const auto table = portable::ResampleTable::of(o);
  const int threads = context.threads_for(o.x.size + o.y.size);
  const Index stride = round_up(o.in.width * o.in.channels, kLine);
  const Index length = o.out.width * o.out.channels;
  context.reserve(threads * stride * sizeof(float));
  return [=, &context] {
    context.parallel(o.y.size / length, threads, [&](Range rows, int thread) HWY_ATTR {
      float* room = context.workspace<float>() + thread * stride;
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Stored y = Stored(o.y) + row * length;
        if (const float* blend = blend_rows(o, table, row, room)) {
          blend_columns(table.columns, blend, o.out, y);
        } else {
          sweep({0, length}, [&](auto lanes) HWY_ATTR { lanes.store(zeros(), y); });
        }
      }
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Resample, resample)

}  // namespace covey::cpu
#endif
