#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/max_pool.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <span>

#include "kernels/cpu/channel_walk.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

using Step = ChannelWalk::Step;

constexpr hn::RebindToSigned<Floats> kIntegers;

// Taps travel as floats, bit for bit.
Tensor as_floats(Tensor taps) {
  taps.type = Type::f32;
  return taps;
}
HWY_INLINE auto lanes_of(Index tap) { return hn::Set(kIntegers, static_cast<std::int32_t>(tap)); }

/// Of the first tap of a step's window `i` that lies on the image.
Index first_tap_within(const ChannelWalk& walk, const Step& step, Index i) {
  const Stencil& s = walk.stencil;
  const Triple window = place_within(walk.periods, i % volume_of(walk.periods));
  const auto is_within = [&](const Stencil::Tap& tap) {
    return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
      return (step.box.corner[axis] + window[axis]) * s.reach.step[axis] + tap.place[axis] >= 0;
    });
  };
  const auto first = std::ranges::find_if(s.taps, is_within);
  return first != s.taps.end() ? first->number : 0;
}

/// Windows go in fours, which share what is loaded for each tap.
constexpr int kAtOnce = 4;

void find_maxima(const ChannelWalk& walk, const Step& step, const float* x, float* y, float* chosen,
                 Lookahead& ahead) {
  const std::span taps(walk.stencil.taps);
  const Vector padding = splat(-INFINITY);
  for (Index i = 0, count = walk.windows_in(step.box); i < count; i += kAtOnce) {
    for (Whole lanes{0}; lanes.at < step.channels.size(); lanes.at += kLanes) {
      ahead.advance();
      const float* windows[kAtOnce];
      Vector largest[kAtOnce];
      hn::Vec<decltype(kIntegers)> where[kAtOnce];
      unrolled<kAtOnce>([&](auto k) HWY_ATTR {
        windows[k] = x + walk.corners[i + k] + lanes.at;
        largest[k] = padding;
        where[k] = lanes_of(-1);
      });
      for (const std::int32_t* distance = walk.taps.data(); const Stencil::Tap& tap : taps) {
        const Whole at{*distance++};
        const auto number = lanes_of(tap.number);
        unrolled<kAtOnce>([&](auto k) HWY_ATTR {
          const Vector value = at.load(windows[k]);
          const auto wins = hn::Or(value > largest[k], hn::IsNaN(value));
          largest[k] = hn::IfThenElse(wins, value, largest[k]);
          where[k] = hn::IfThenElse(hn::RebindMask(kIntegers, wins), number, where[k]);
        });
      }
      unrolled<kAtOnce>([&](auto k) HWY_ATTR {
        const Whole place{walk.places[i + k] + lanes.at};
        place.store(largest[k], y);
        place.store(hn::BitCast(kFloats, where[k]), chosen);
      });
      const auto least = hn::Min(hn::Min(where[0], where[1]), hn::Min(where[2], where[3]));
      if (HWY_LIKELY(hn::AllFalse(kIntegers, least < lanes_of(0)))) continue;
      // Some window has nothing above its padding.
      for (Index k = i; k < std::min(count, i + kAtOnce); ++k) {
        const Whole place{walk.places[k] + lanes.at};
        const auto found = hn::BitCast(kIntegers, place.load(chosen));
        const auto first = lanes_of(first_tap_within(walk, step, k));
        place.store(hn::BitCast(kFloats, hn::IfThenElse(found < lanes_of(0), first, found)),
                    chosen);
      }
    }
  }
}

Kernel max_pool(const op::MaxPool& o, Context& context) {
  const op::Sliding& s = o.shape;
  const ChannelWalk walk(Stencil::forward(s), context);
  const Chain x(s.batch, s.in, o.x, context), y(s.batch, s.out, o.y, context),
      taps(s.batch, s.out, op::Output(as_floats(o.taps)), context);
  context.reserve_rooms(walk.in.size() + 2 * walk.out.size());
  return [=] {
    y.on_threads(walk.threads, [&](Worker& worker) {
      Canvas canvas{worker.room()};
      float *const maxima = canvas.values + walk.in.size(), *const chosen =
                                                                maxima + walk.out.size();
      const auto foresee = [&](const Step& step) {
        walk.in.foresee(x, step.box, step.channels, worker.ahead);
        walk.out.foresee(y, step.box, step.channels, worker.ahead);
        walk.out.foresee(taps, step.box, step.channels, worker.ahead);
      };
      walk.for_each_step(worker, foresee, [&](const Step& step) {
        walk.in.fill(x, step.box, step.channels, canvas, worker, -INFINITY);
        find_maxima(walk, step, canvas.values, maxima, chosen, worker.ahead);
        walk.out.drain(y, step.box, step.channels, maxima, worker);
        walk.out.drain(taps, step.box, step.channels, chosen, worker);
      });
    });
  };
}

/// Each pixel takes the gradients of the windows that chose it.
void gather_gradients(const ChannelWalk& walk, const Step& step, const float* dy,
                      const float* chosen, float* dx, Lookahead& ahead) {
  const Index count = walk.windows_in(step.box);
  for (const auto [place, some] : walk.stencil.phases) {
    float* const phase = dx + walk.out.distance(place);
    for (Index i = 0; i < count; i += kAtOnce) {
      ahead.advance();
      Index corners[kAtOnce], places[kAtOnce];
      unrolled<kAtOnce>(
          [&](auto k) { corners[k] = walk.corners[i + k], places[k] = walk.places[i + k]; });
      for (Whole lanes{0}; lanes.at < step.channels.size(); lanes.at += kLanes) {
        Vector sums[kAtOnce];
        unrolled<kAtOnce>([&](auto k) HWY_ATTR { sums[k] = zeros(); });
        for (Index tap = some.begin; tap < some.end; ++tap) {
          const auto number = lanes_of(walk.stencil.taps[tap].number);
          const Index distance = walk.taps[tap];
          unrolled<kAtOnce>([&](auto k) HWY_ATTR {
            const auto won =
                hn::BitCast(kIntegers, lanes.load(chosen + corners[k] + distance)) == number;
            sums[k] += hn::IfThenElseZero(hn::RebindMask(kFloats, won),
                                          lanes.load(dy + corners[k] + distance));
          });
        }
        unrolled<kAtOnce>([&](auto k) HWY_ATTR { lanes.store(sums[k], phase + places[k]); });
      }
    }
  }
}

Kernel max_pool_backward(const op::MaxPoolBackward& o, Context& context) {
  const op::Sliding& s = o.shape;
  const ChannelWalk walk(Stencil::backward(s), context);
  const Chain dy(s.batch, s.out, o.dy, context), dx(s.batch, s.in, o.dx, context),
      taps(s.batch, s.out, op::Input(as_floats(o.taps)), context);
  context.reserve_rooms(2 * walk.in.size() + walk.out.size());
  return [=] {
    dx.on_threads(walk.threads, [&](Worker& worker) {
      Canvas gradients{worker.room()}, chosen{gradients.values + walk.in.size()};
      float* const results = chosen.values + walk.in.size();
      const auto foresee = [&](const Step& step) {
        walk.in.foresee(dy, step.box, step.channels, worker.ahead);
        walk.in.foresee(taps, step.box, step.channels, worker.ahead);
        walk.out.foresee(dx, step.box, step.channels, worker.ahead);
      };
      walk.for_each_step(worker, foresee, [&](const Step& step) {
        walk.in.fill(dy, step.box, step.channels, gradients, worker);
        walk.in.fill(taps, step.box, step.channels, chosen, worker);
        gather_gradients(walk, step, gradients.values, chosen.values, results, worker.ahead);
        walk.out.drain(dx, step.box, step.channels, results, worker);
      });
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::MaxPool, max_pool)
COVEY_DISPATCH(op::MaxPoolBackward, max_pool_backward)

}  // namespace covey::cpu
#endif
