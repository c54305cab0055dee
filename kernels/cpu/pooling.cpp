#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The part of one window that lies on the image.
struct Patch {
  Index out;     ///< the offset of its output pixel
  Index corner;  ///< the offset of the input pixel under tap 0, which may lie outside
  Range rows, columns;
  Index row_stride, channels, kernel_width;

  /// Calls `visit(tap, offset of its input pixel)`.
  template <class Visit>
  HWY_INLINE void for_each_tap(const Visit& visit) const {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = columns.begin; j < columns.end; ++j) {
        visit(i * kernel_width + j, corner + i * row_stride + j * channels);
      }
    }
  }
};

/// A kernel that calls `visit(patch, lanes of channels)` for all windows. Windows may overlap, so
/// threads take whole samples. Each sample of `dx`, if given, is cleared first.
template <class Visit>
Kernel sliding(const op::Sliding& shape, const Tensor& dx, Context& context, Visit visit) {
  const auto samples = [=](Range part, int) HWY_ATTR {
    const Visit local = visit;
    const auto [batch, in, out, window, groups] = shape;
    Patch patch{part.begin * out.size(), 0, {}, {}, in.width * in.channels, in.channels,
                window.kernel.width};
    for (Index n = part.begin; n < part.end; ++n) {
      if (dx) std::fill_n(dx.data<float>() + n * in.size(), in.size(), 0.0F);
      for (Index row = 0; row < out.height; ++row) {
        const Index top = window.row(row, 0);
        patch.rows = {std::max<Index>(0, -top), std::min(window.kernel.height, in.height - top)};
        for (Index column = 0; column < out.width; ++column, patch.out += in.channels) {
          const Index left = window.column(column, 0);
          patch.columns = {std::max<Index>(0, -left),
                           std::min(window.kernel.width, in.width - left)};
          patch.corner = n * in.size() + top * patch.row_stride + left * in.channels;
          sweep({0, in.channels}, [&](auto lanes) HWY_ATTR { local(patch, lanes); });
        }
      }
    }
  };
  const int threads = context.threads_for(shape.batch * shape.in.size());
  return [=, &context] { context.parallel(shape.batch, threads, samples); };
}

constexpr hn::RebindToSigned<Floats> kIntegers;

/// Taps travel in float lanes, bit for bit.
HWY_INLINE auto tap_lanes(Index tap) { return hn::Set(kIntegers, static_cast<std::int32_t>(tap)); }

Kernel max_pool(const op::MaxPool& o, Context& context) {
  const float* x = o.x.data<float>();
  auto* y = o.y.data<float>();
  auto* taps = o.taps.data<float>();
  return sliding(o.shape, {}, context, [=](const Patch& patch, auto lanes) HWY_ATTR {
    Vector largest = hn::Neg(hn::Inf(kFloats));
    auto where = tap_lanes(patch.rows.begin * patch.kernel_width + patch.columns.begin);
    patch.for_each_tap([&](Index tap, Index in) HWY_ATTR {
      const Vector value = lanes.load(x + in);
      const auto wins = hn::Or(value > largest, hn::IsNaN(value));
      largest = hn::IfThenElse(wins, value, largest);
      where = hn::IfThenElse(hn::RebindMask(kIntegers, wins), tap_lanes(tap), where);
    });
    lanes.store(largest, y + patch.out);
    lanes.store(hn::BitCast(kFloats, where), taps + patch.out);
  });
}

Kernel max_pool_backward(const op::MaxPoolBackward& o, Context& context) {
  const float* dy = o.dy.data<float>();
  const float* taps = o.taps.data<float>();
  const float* gate = o.gate.data<float>();
  auto* dx = o.dx.data<float>();
  return sliding(o.shape, o.dx, context, [=](const Patch& patch, auto lanes) HWY_ATTR {
    Vector gradient = lanes.load(dy + patch.out);
    if (gate != nullptr) gradient = gated(gradient, lanes.load(gate + patch.out));
    const auto where = hn::BitCast(kIntegers, lanes.load(taps + patch.out));
    patch.for_each_tap([&](Index tap, Index in) HWY_ATTR {
      const auto won = hn::RebindMask(kFloats, where == tap_lanes(tap));
      lanes.store(lanes.load(dx + in) + hn::IfThenElseZero(won, gradient), dx + in);
    });
  });
}

Kernel average_pool(const op::AveragePool& o, Context& context) {
  const float* x = o.x.data<float>();
  auto* y = o.y.data<float>();
  const double share = 1 / static_cast<double>(o.shape.window.kernel.area());
  return sliding(o.shape, {}, context, [=](const Patch& patch, auto lanes) HWY_ATTR {
    Vector sum = zeros();
    patch.for_each_tap([&](Index /*tap*/, Index in) HWY_ATTR { sum += lanes.load(x + in); });
    lanes.store(sum * splat(share), y + patch.out);
  });
}

Kernel average_pool_backward(const op::AveragePoolBackward& o, Context& context) {
  const float* dy = o.dy.data<float>();
  auto* dx = o.dx.data<float>();
  const double share = 1 / static_cast<double>(o.shape.window.kernel.area());
  return sliding(o.shape, o.dx, context, [=](const Patch& patch, auto lanes) HWY_ATTR {
    const Vector gradient = lanes.load(dy + patch.out) * splat(share);
    patch.for_each_tap([&](Index /*tap*/, Index in)
                           HWY_ATTR { lanes.store(lanes.load(dx + in) + gradient, dx + in); });
  });
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::MaxPool, max_pool)
COVEY_DISPATCH(op::MaxPoolBackward, max_pool_backward)
COVEY_DISPATCH(op::AveragePool, average_pool)
COVEY_DISPATCH(op::AveragePoolBackward, average_pool_backward)

}  // namespace covey::cpu
#endif
