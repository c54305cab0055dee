// Normalisation within samples. A set of one pixel lies in one piece; the others are interleaved.
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sets.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"
#include "kernels/portable/sets.hpp"
#include "kernels/portable/sum_runs.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

// Sums are in float64 throughout, which keeps a variance exact beside a large mean.
using Doubles = hn::ScalableTag<double>;
constexpr Doubles kDoubles;
constexpr Index kDoubleLanes = hn::MaxLanes(kDoubles);

/// Calls `visit(place, x, factor)` with vectors of doubles. Their lanes beyond `size` are zero.
template <class Visit>
HWY_INLINE void sweep_terms(const float* x, const float* factor, Index size, const Visit& visit) {
  constexpr hn::Rebind<float, Doubles> kFew;
  const auto take = [&](Index at, auto value, auto other) HWY_ATTR {
    visit(at, hn::PromoteTo(kDoubles, value), hn::PromoteTo(kDoubles, other));
  };
  Index at = 0;
  for (; at + kDoubleLanes <= size; at += kDoubleLanes) {
    take(at, hn::LoadU(kFew, x + at), hn::LoadU(kFew, factor + at));
  }
  if (at < size)
    take(at, hn::LoadN(kFew, x + at, size - at), hn::LoadN(kFew, factor + at, size - at));
}

Kernel means_within_pixels(const op::SetMeans& o, Context& context) {
  return [o, &context] {
    context.parallel(o.sets.count(), context.threads_for(o.x.size), [&](Range sets, int) HWY_ATTR {
      const Index width = o.sets.width();
      const double share = 1 / static_cast<double>(width);
      auto* means = o.means.data<double>();
      for (Index set = sets.begin; set < sets.end; ++set) {
        auto sum = hn::Zero(kDoubles);
        auto products = hn::Zero(kDoubles);
        sweep_terms(o.x.data<float>() + set * width, o.factor.data<float>() + set * width, width,
                    [&](Index /*at*/, auto x, auto factor) HWY_ATTR {
                      sum += x;
                      products = hn::MulAdd(x, factor, products);
                    });
        means[2 * set] = hn::ReduceSum(kDoubles, sum) * share;
        means[2 * set + 1] = hn::ReduceSum(kDoubles, products) * share;
      }
    });
  };
}

/// A line of sums and one of sums of products, each with room for whole vectors.
struct LineSums {
  double* sums;
  double* products;

  void add(const float* x, const float* factor, Index size) const {
    sweep_terms(x, factor, size, [s = sums, p = products](Index at, auto a, auto b) HWY_ATTR {
      hn::StoreU(hn::LoadU(kDoubles, s + at) + a, kDoubles, s + at);
      hn::StoreU(hn::MulAdd(a, b, hn::LoadU(kDoubles, p + at)), kDoubles, p + at);
    });
  }

  /// Turns a line of `size` into its shares of each group's two means.
  void fold(const op::Sets& sets, Index size, double* shares) const {
    const Index width = sets.width();
    const double share = 1 / static_cast<double>(sets.pixels * width);
    for (Index group = 0; group < sets.groups; ++group) {
      double sum = 0;
      double product = 0;
      for (Index first = group * width; first < size; first += sets.channels) {
        sum = std::accumulate(sums + first, sums + first + width, sum);
        product = std::accumulate(products + first, products + first + width, product);
      }
      shares[2 * group] = sum * share;
      shares[2 * group + 1] = product * share;
    }
  }
};

Kernel means_across_pixels(const op::SetMeans& o, Context& context) {
  const Runs runs(o.sets.samples, o.sets.channels, o.x);
  const int threads = context.threads_for(o.x.size);
  const Index stride = round_up(runs.width, kLine);
  context.reserve(2 * (threads * stride + runs.count * o.sets.groups) * sizeof(double));
  return [=, &context] {
    double* shares = context.workspace<double>() + 2 * threads * stride;
    context.parallel(runs.count, threads, [&](Range part, int thread) HWY_ATTR {
      double* mine = context.workspace<double>() + 2 * thread * stride;
      const LineSums line{mine, mine + stride};
      for (Index run = part.begin; run < part.end; ++run) {
        std::fill_n(mine, 2 * stride, 0.0);
        runs.for_each_line(run, [&](Index at, Index size) HWY_ATTR {
          line.add(o.x.data<float>() + at, o.factor.data<float>() + at, size);
        });
        line.fold(o.sets, runs.width, shares + 2 * run * o.sets.groups);
      }
    });
    portable::run_on_host(portable::SumRuns{runs.per_sample, 2 * o.sets.groups, o.means.size,
                                            shares, o.means.data<double>()});
  };
}

Kernel set_means(const op::SetMeans& o, Context& context) {
  return o.sets.pixels == 1 ? means_within_pixels(o, context) : means_across_pixels(o, context);
}

using Terms = portable::SetStatistics::Terms<float>;

/// The tensors of an op::Standardize.
struct Operands {
  const float* x;
  const float* z;
  float* y;

  static Operands of(const op::Standardize& o) {
    return {o.x.data<float>(), o.z.data<float>(), o.y.data<float>()};
  }

  template <class Lanes>
  HWY_INLINE void standardize(Index at, Lanes lanes, Vector shift, Vector slope,
                              Vector scale) const {
    Vector value = (x != nullptr ? lanes.load(x + at) : zeros()) - shift;
    if (z != nullptr) value = hn::NegMulAdd(lanes.load(z + at), slope, value);
    lanes.store(value * scale, y + at);
  }
};

Kernel standardize_within_pixels(const op::Standardize& o, Context& context) {
  return [o, &context] {
    context.parallel(o.sets.count(), context.threads_for(o.y.size), [&](Range sets, int) HWY_ATTR {
      const auto statistics = portable::SetStatistics::of(o);
      const Operands operands = Operands::of(o);
      const Index width = o.sets.width();
      for (Index set = sets.begin; set < sets.end; ++set) {
        const Terms t = statistics.terms<float>(set);
        sweep({0, width}, [&](auto lanes) HWY_ATTR {
          operands.standardize(set * width, lanes, splat(t.shift), splat(t.slope), splat(t.scale));
        });
      }
    });
  };
}

/// Writes a sample's shifts for a whole line of `size`, and after them its slopes and its scales.
void spread_terms(const op::Standardize& o, Index sample, Index size, float* lines) {
  const Index width = o.sets.width();
  for (Index group = 0; group < o.sets.groups; ++group) {
    const Terms t = portable::SetStatistics::of(o).terms<float>(sample * o.sets.groups + group);
    for (Index first = group * width; first < size; first += o.sets.channels) {
      for (Index i = first; i < first + width; ++i) {
        lines[i] = t.shift;
        lines[size + i] = t.slope;
        lines[2 * size + i] = t.scale;
      }
    }
  }
}

Kernel standardize_across_pixels(const op::Standardize& o, Context& context) {
  const Runs runs(o.sets.samples, o.sets.channels, o.y);
  const int threads = context.threads_for(o.y.size);
  const Index stride = round_up(3 * runs.width, kLine);
  context.reserve(threads * stride * sizeof(float));
  return [=, &context] {
    context.parallel(runs.count, threads, [&](Range part, int thread) HWY_ATTR {
      const Operands operands = Operands::of(o);
      float* lines = context.workspace<float>() + thread * stride;
      for (Index run = part.begin; run < part.end; ++run) {
        if (run == part.begin || run % runs.per_sample == 0) {
          spread_terms(o, run / runs.per_sample, runs.width, lines);
        }
        runs.sweep_lines(run, [=, size = runs.width](Index at, auto lanes) HWY_ATTR {
          operands.standardize(at, lanes, lanes.load(lines), lanes.load(lines + size),
                               lanes.load(lines + 2 * size));
        });
      }
    });
  };
}

Kernel standardize(const op::Standardize& o, Context& context) {
  return (o.sets.pixels == 1 ? standardize_within_pixels : standardize_across_pixels)(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::SetMeans, set_means)
COVEY_DISPATCH(op::Standardize, standardize)

}  // namespace covey::cpu
#endif
