#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The taps along one axis that lie on the image, for a window that begins at `first`.
HWY_INLINE Range taps_within(Index first, Index kernel, Index size) {
  return {std::max<Index>(0, -first), std::min(kernel, size - first)};
}

/// The part of one window that lies on the image. A planar one spares the loop over its slices.
template <bool kPlanar>
struct Patch {
  Extent kernel;
  Index slice_stride, row_stride, channels;
  Index out = 0;     ///< the offset of its output pixel
  Index corner = 0;  ///< the offset of the input pixel under tap 0, which may lie outside
  Range slices, rows, columns;

  HWY_INLINE Index tap(Index slice, Index row, Index column) const {
    return (slice * kernel.height + row) * kernel.width + column;
  }
  HWY_INLINE Index first_tap() const { return tap(slices.begin, rows.begin, columns.begin); }

  /// Calls `visit(tap, offset of its input pixel)`.
  template <class Visit>
  HWY_INLINE void for_each_tap(const Visit& visit) const {
    const Range deep = kPlanar ? Range{0, 1} : slices;
    for (Index k = deep.begin; k < deep.end; ++k) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index j = columns.begin; j < columns.end; ++j) {
          visit(tap(k, i, j), corner + k * slice_stride + i * row_stride + j * channels);
        }
      }
    }
  }
};

/// Calls `visit(patch, lanes of channels)` for the windows of some output rows, which count through
/// the batch. Its arguments are copies, or each store would force them to be loaded again.
template <bool kPlanar, class Visit>
void slide(const op::Sliding shape, Range lines, const Visit visit) {
  const auto& [batch, in, out, window, groups] = shape;
  Patch<kPlanar> patch{window.kernel, in.height * in.width * in.channels, in.width * in.channels,
                       in.channels, lines.begin * out.width * out.channels};
  for (Index plane = lines.begin / out.height; plane * out.height < lines.end; ++plane) {
    const Index front = window.slice(plane % out.depth, 0);
    const Index origin = plane / out.depth * in.size() + front * patch.slice_stride;
    patch.slices = taps_within(front, window.kernel.depth, in.depth);
    const Index end = std::min(out.height, lines.end - plane * out.height);
    for (Index row = std::max<Index>(0, lines.begin - plane * out.height); row < end; ++row) {
      const Index top = window.row(row, 0);
      patch.rows = taps_within(top, window.kernel.height, in.height);
      for (Index column = 0; column < out.width; ++column, patch.out += patch.channels) {
        const Index left = window.column(column, 0);
        patch.columns = taps_within(left, window.kernel.width, in.width);
        patch.corner = origin + top * patch.row_stride + left * patch.channels;
        sweep({0, patch.channels}, [&](auto lanes) HWY_ATTR { visit(patch, lanes); });
      }
    }
  }
}

/// Cuts each sample across its slowest axis, into parts that threads can take.
class Bands {
 public:
  /// Samples stay whole if they go round evenly, or if windows that write to the input overlap.
  Bands(const op::Sliding& s, bool writes_input, int threads) : shape_(s) {
    const auto side = s.is_planar() ? &Extent::height : &Extent::depth;
    if (writes_input && s.window.kernel.*side > s.window.stride.*side) return;
    const Index length = s.is_planar() ? s.out.height : s.out.depth;
    per_sample_ = s.batch % threads == 0 ? 1 : length;
  }

  Index count() const { return shape_.batch * per_sample_; }

  /// Its output rows.
  Range lines(Index band) const {
    const Index each = shape_.out.depth * shape_.out.height / per_sample_;
    return {band * each, (band + 1) * each};
  }

  /// Where its part of the input begins, which is where the part before ends.
  Index input(Index band) const {
    const auto& [batch, in, out, window, groups] = shape_;
    const Index place = band % per_sample_;
    const Index row =
        shape_.is_planar() ? window.row(place, 0) : window.slice(place, 0) * in.height;
    return band / per_sample_ * in.size() + std::max<Index>(0, row) * in.width * in.channels;
  }

 private:
  op::Sliding shape_;
  Index per_sample_ = 1;
};

/// A kernel that calls `visit(patch, lanes of channels)` for all windows. `dx`, if given, is
/// cleared band by band before.
template <class Visit>
Kernel sliding(const op::Sliding& shape, const Tensor& dx, Context& context, Visit visit) {
  const int threads = context.threads_for(shape.batch * shape.in.size());
  const Bands bands(shape, static_cast<bool>(dx), threads);
  const auto loop = shape.is_planar() ? slide<true, Visit> : slide<false, Visit>;
  return [=, &context] {
    context.parallel(bands.count(), threads, [&](Range part, int) HWY_ATTR {
      auto* cleared = dx.data<float>();
      for (Index band = part.begin; band < part.end; ++band) {
        if (dx) std::fill(cleared + bands.input(band), cleared + bands.input(band + 1), 0.0F);
        loop(shape, bands.lines(band), visit);
      }
    });
  };
}

constexpr hn::RebindToSigned<Floats> kIntegers;

/// Taps travel in float lanes, bit for bit.
HWY_INLINE auto tap_lanes(Index tap) { return hn::Set(kIntegers, static_cast<std::int32_t>(tap)); }

Kernel max_pool(const op::MaxPool& o, Context& context) {
  const float* x = o.x.data<float>();
  auto* y = o.y.data<float>();
  auto* taps = o.taps.data<float>();
  return sliding(o.shape, {}, context, [=](const auto& patch, auto lanes) HWY_ATTR {
    Vector largest = hn::Neg(hn::Inf(kFloats));
    auto where = tap_lanes(patch.first_tap());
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
  return sliding(o.shape, o.dx, context, [=](const auto& patch, auto lanes) HWY_ATTR {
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
  const double share = 1 / static_cast<double>(o.shape.window.kernel.volume());
  return sliding(o.shape, {}, context, [=](const auto& patch, auto lanes) HWY_ATTR {
    Vector sum = zeros();
    patch.for_each_tap([&](Index /*tap*/, Index in) HWY_ATTR { sum += lanes.load(x + in); });
    lanes.store(sum * splat(share), y + patch.out);
  });
}

Kernel average_pool_backward(const op::AveragePoolBackward& o, Context& context) {
  const float* dy = o.dy.data<float>();
  auto* dx = o.dx.data<float>();
  const double share = 1 / static_cast<double>(o.shape.window.kernel.volume());
  return sliding(o.shape, o.dx, context, [=](const auto& patch, auto lanes) HWY_ATTR {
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
