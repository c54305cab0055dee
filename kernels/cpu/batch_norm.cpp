#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/activated_norm.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// Pixels are summed in float32 in runs of this many, and the runs in float64.
constexpr Index kRun = 128;

using Lanes = std::array<float, kLanes>;

HWY_INLINE Lanes spilled(Vector value) {
  Lanes lanes;
  hn::StoreU(value, kFloats, lanes.data());
  return lanes;
}

/// The terms of one pixel: `value` and `value` times `factor`.
struct Terms {
  Vector value, factor;
};

/// The sums over a run of pixels of `terms(offset of a pixel)`. Meanwhile it asks for its share of
/// the next run of each array in `ahead`.
template <class TermsAt, class... Arrays>
HWY_INLINE std::pair<Lanes, Lanes> sum_run(Range run, Index channels, Index channel,
                                           const TermsAt& terms, Arrays... ahead) {
  constexpr int kChains = 4;  // as many additions as are under way at once
  Vector sums[kChains];
  Vector products[kChains];
  unrolled<kChains>([&](auto i) HWY_ATTR { sums[i] = products[i] = zeros(); });
  const auto add = [&](int chain, Index at) HWY_ATTR {
    const auto [value, factor] = terms(at);
    sums[chain] += value;
    products[chain] = hn::MulAdd(value, factor, products[chain]);
  };
  Index at = run.begin * channels;
  const Index end = run.end * channels;
  for (Index next = end + channel * kRun; at + kChains * channels <= end;
       at += kChains * channels) {
    unrolled<kChains>([&](auto i) HWY_ATTR {
      add(i, at + i * channels);
      if (i * kLanes % kLine == 0) (prefetch(ahead + next), ...);
      next += kLanes;
    });
  }
  for (; at < end; at += channels) add(0, at);
  return {spilled(sums[0] + sums[1] + (sums[2] + sums[3])),
          spilled(products[0] + products[1] + (products[2] + products[3]))};
}

/// A kernel that fills `sums` by `add_run(pixels, this thread's sums)` over all runs of x.
/// Those sums are followed, from a multiple of 16, by room for as many floats.
template <class AddRun>
Kernel summing(const Tensor& x, const Tensor& sums, Context& context, AddRun add_run) {
  const int threads = context.threads_for(x.size);
  const Index pixels = x.size / (sums.size / 2);
  const Index stride = round_up(sums.size, 16) * 3 / 2;  // no two threads share a cache line
  context.reserve(threads * stride * sizeof(double));
  return [=, &context] {
    auto* partial = context.workspace<double>();
    context.parallel(pixels, threads, [&](Range part, int thread) {
      double* mine = partial + thread * stride;
      std::fill_n(mine, sums.size, 0.0);
      for (Index begin = part.begin; begin < part.end; begin += kRun) {
        add_run(Range{begin, std::min(begin + kRun, part.end)}, mine);
      }
    });
    for (Index i = 0; i < sums.size; ++i) {
      double total = 0;
      for (int thread = 0; thread < threads; ++thread) total += partial[thread * stride + i];
      sums.data<double>()[i] = total;
    }
  };
}

Kernel channel_sums(const op::ChannelSums& o, Context& context) {
  const Index channels = o.channels;
  const float* x = o.x.data<float>();
  return summing(o.x, o.sums, context, [=](Range run, double* sums) HWY_ATTR {
    sweep({0, channels}, [&](auto lanes) HWY_ATTR {
      // Distances from the run's first pixel keep the variance exact beside a large mean.
      const Vector pivot = lanes.load(x + run.begin * channels);
      const auto distance = [&](Index at) HWY_ATTR {
        const Vector value = lanes.load(x + at) - pivot;
        return Terms{value, value};
      };
      const auto [s, q] = sum_run(run, channels, lanes.at, distance, x);
      const Lanes p = spilled(pivot);
      const auto n = static_cast<double>(run.size());
      for (Index i = 0; i < lanes.count; ++i) {
        sums[lanes.at + i] += s[i] + n * p[i];
        sums[channels + lanes.at + i] += q[i] + (2.0 * s[i] + n * p[i]) * p[i];
      }
    });
  });
}

/// The GradientLoop of a norm without an activation.
void add_gradients(const op::NormalizeBackwardWeights& o, Range run, float* sums) {
  const Index channels = o.dbias.size;
  const float* x = o.x.data<float>();
  const float* dy = o.dy.data<float>();
  sweep({0, channels}, [&](auto lanes) HWY_ATTR {
    const Vector mean = lanes.load(o.moments.data<float>());
    const auto terms = [&](Index at) HWY_ATTR {
      return Terms{lanes.load(dy + at), lanes.load(x + at) - mean};
    };
    const auto [s, p] = sum_run(run, channels, lanes.at, terms, x, dy);
    std::copy_n(s.begin(), lanes.count, sums + lanes.at);
    std::copy_n(p.begin(), lanes.count, sums + channels + lanes.at);
  });
}

Kernel normalize_backward_weights(const op::NormalizeBackwardWeights& o, Context& context) {
  const Index channels = o.dbias.size;
  const float* inverse_deviation = o.moments.data<float>() + channels;
  const auto add = o.after.dy ? gradient_loop_through(o.after.function.kind) : add_gradients;
  const Kernel add_up = summing(o.x, o.sums, context, [=](Range run, double* sums) HWY_ATTR {
    auto* of_run = reinterpret_cast<float*>(sums + round_up(2 * channels, 16));
    std::fill_n(of_run, 2 * channels, 0.0F);
    add(o, run, of_run);
    for (Index c = 0; c < channels; ++c) {
      sums[c] += of_run[c];
      sums[channels + c] += of_run[channels + c] * inverse_deviation[c];
    }
  });
  return [=] {
    add_up();
    std::copy_n(o.sums.data<double>(), channels, o.dbias.data<float>());
    std::copy_n(o.sums.data<double>() + channels, channels, o.dweight.data<float>());
  };
}

Kernel normalize_backward_data(const op::NormalizeBackwardData& o, Context& context) {
  const Index channels = o.weight.size;
  context.reserve(3 * channels * sizeof(float));
  return [=, &context] {
    // dx = scale dy + slope (x - mean) + offset
    const float* mean = o.moments.data<float>();
    auto* scale = context.workspace<float>();
    float* slope = scale + channels;
    float* offset = slope + channels;
    const double* sums = o.sums.data<double>();
    for (Index c = 0; c < channels; ++c) {
      scale[c] = o.weight.data<float>()[c] * mean[channels + c];
      const double share = -scale[c] / static_cast<double>(o.count);
      slope[c] = o.sums ? static_cast<float>(share * sums[channels + c] * mean[channels + c]) : 0;
      offset[c] = o.sums ? static_cast<float>(share * sums[c]) : 0;
    }

    const float* x = o.x.data<float>();
    const float* dy = o.dy.data<float>();
    auto* dx = o.dx.data<float>();
    context.parallel(
        o.x.size / channels, context.threads_for(o.x.size), [&](Range part, int) HWY_ATTR {
          for_each_vector(part, channels, [=](Index at, auto lanes) HWY_ATTR {
            const Vector centred = lanes.load(x + at) - lanes.load(mean);
            const Vector correction = hn::MulAdd(centred, lanes.load(slope), lanes.load(offset));
            lanes.store(hn::MulAdd(lanes.load(dy + at), lanes.load(scale), correction), dx + at);
          });
        });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::ChannelSums, channel_sums)
COVEY_DISPATCH(op::NormalizeBackwardWeights, normalize_backward_weights)
COVEY_DISPATCH(op::NormalizeBackwardData, normalize_backward_data)

template <>
Kernel compile(const op::Moments& o, Context& /*context*/) {
  return [o] {
    const Index channels = o.running_mean.size;
    const auto n = static_cast<double>(o.count);
    const auto freedom = static_cast<double>(o.count - o.correction);
    const auto approach = [&](float& running, double value) {
      running += static_cast<float>(o.momentum * (value - running));
    };
    for (Index c = 0; c < channels; ++c) {
      double mean = o.running_mean.data<float>()[c];
      double variance = o.running_variance.data<float>()[c];
      if (o.sums) {
        mean = o.sums.data<double>()[c] / n;
        variance = std::max(o.sums.data<double>()[channels + c] / n - mean * mean, 0.0);
        approach(o.running_mean.data<float>()[c], mean);
        if (freedom > 0) approach(o.running_variance.data<float>()[c], variance * n / freedom);
      }
      o.moments.data<float>()[c] = static_cast<float>(mean);
      o.moments.data<float>()[channels + c] =
          static_cast<float>(1 / std::sqrt(variance + o.epsilon));
    }
  };
}

}  // namespace covey::cpu
#endif
