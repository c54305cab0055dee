// The gradients of convolutions with one filter for each channel, along which the vectors run.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/links.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// Sums for some neighbouring vectors of channels, whose additions can be under way at once.
template <int kCount, class Lanes>
class Sums {
 public:
  HWY_INLINE explicit Sums(Lanes first) : first_(first) {
    unrolled<kCount>([&](auto i) HWY_ATTR { sums_[i] = zeros(); });
  }

  /// Calls `visit(lanes, their sum)`.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) {
    unrolled<kCount>([&](auto i) HWY_ATTR {
      Lanes lanes = first_;
      lanes.at += i * kLanes;
      visit(lanes, sums_[i]);
    });
  }

  HWY_INLINE void add(const float* a) {
    for_each([&](Lanes lanes, Vector& sum) HWY_ATTR { sum += lanes.load(a); });
  }
  HWY_INLINE void add(const float* a, const float* b) {
    for_each([&](Lanes lanes, Vector& sum)
                 HWY_ATTR { sum = hn::MulAdd(lanes.load(a), lanes.load(b), sum); });
  }
  HWY_INLINE void add_to(float* totals) {
    for_each([&](Lanes lanes, Vector& sum)
                 HWY_ATTR { lanes.store(lanes.load(totals) + sum, totals); });
  }

 private:
  Lanes first_;
  Vector sums_[kCount];
};

/// Covers the channels with calls of `visit(empty Sums)`.
template <class Visit>
HWY_INLINE HWY_FLATTEN void for_each_sums(Index channels, const Visit& visit) {
  Index at = 0;
  for (; at + 4 * kLanes <= channels; at += 4 * kLanes) visit(Sums<4, Whole>({at}));
  for (; at + 2 * kLanes <= channels; at += 2 * kLanes) visit(Sums<2, Whole>({at}));
  for (; at + kLanes <= channels; at += kLanes) visit(Sums<1, Whole>({at}));
  if (at < channels) visit(Sums<1, Partial>({at, channels - at}));
}

class DepthwiseDataGradient {
 public:
  DepthwiseDataGradient(const op::ConvBackwardData& o, Context& context)
      : o_(o),
        context_(&context),
        lines_(Links::of_lines(o.shape, Links::Towards::input)),
        columns_(Links::of_input_columns(o.shape)) {
    context.reserve(o.weight.bytes());
  }

  void operator()() const {
    const Index channels = o_.shape.in.channels, taps = o_.shape.window.kernel.volume();
    const float* weight = o_.weight.data<float>();
    auto* by_tap = context_->workspace<float>();
    for (Index tap = 0; tap < taps; ++tap) {
      for (Index c = 0; c < channels; ++c) by_tap[tap * channels + c] = weight[c * taps + tap];
    }
    context_->parallel(o_.shape.batch * lines_.size(), context_->threads_for(o_.dx.size),
                       [&](Range lines, int /*thread*/) {
                         for (Index line = lines.begin; line < lines.end; ++line)
                           gather_line(line, by_tap);
                       });
  }

 private:
  HWY_NOINLINE void gather_line(Index line, const float* by_tap) const {
    const ImageShape in = o_.shape.in, out = o_.shape.out;
    const auto rows = lines_.to(line % lines_.size());
    const float* dy = o_.dy.data<float>() + line / lines_.size() * out.size();
    const Merging merge = Merging::of(o_.merge);
    auto* dx = o_.dx.data<float>();
    for (Index column = 0; column < in.width; ++column) {
      const auto across = columns_.to(column);
      const Index pixel = (line * in.width + column) * in.channels;
      for (Index i = 0; i < in.channels; i += kLine)
        prefetch(dx + pixel + in.width * in.channels + i);
      for_each_sums(in.channels, [&](auto sums) HWY_ATTR {
        for (const Links::Link& row : rows) {
          for (const auto [source, tap] : across)
            sums.add(dy + row.source + source, by_tap + row.weight + tap);
        }
        sums.for_each([&](auto lanes, Vector sum)
                          HWY_ATTR { lanes.store(merge(sum, lanes, pixel), dx + pixel); });
      });
    }
  }

  op::ConvBackwardData o_;
  const Context* context_;
  Links lines_, columns_;
};

Kernel depthwise_backward_data(const op::ConvBackwardData& o, Context& context) {
  return DepthwiseDataGradient(o, context);
}

class DepthwiseWeightGradient {
 public:
  DepthwiseWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : o_(o),
        context_(&context),
        lines_(Links::of_lines(o.shape, Links::Towards::output)),
        taps_(o.shape.window.kernel.volume()),
        threads_(context.threads_for(o.dy.size)) {
    const auto [kernel, stride, dilation, padding] = o.shape.window;
    for (Index tap = 0; tap < kernel.width; ++tap) {
      const auto reaching = [&](Index column) {
        const Index beyond = std::max<Index>(0, column - o.shape.window.column(0, tap));
        return std::min(o.shape.out.width, divide_up(beyond, stride.width));
      };
      columns_.push_back({reaching(0), reaching(o.shape.in.width)});
    }
    context.reserve(threads_ * thread_size() * sizeof(float));
  }

  void operator()() const {
    auto* workspace = context_->workspace<float>();
    context_->parallel(o_.shape.batch * lines_.size(), threads_, [&](Range lines, int thread) {
      float* sums = workspace + thread * thread_size();
      std::fill_n(sums, thread_size(), 0.0F);
      for (Index line = lines.begin; line < lines.end; ++line) add_line(line, sums);
    });
    context_->parallel(channels(), context_->threads_for(threads_ * thread_size()),
                       [&](Range part, int /*thread*/) { write(part, workspace); });
  }

 private:
  Index channels() const { return o_.shape.out.channels; }
  /// A thread has a row of sums for each tap, and one for the bias.
  Index thread_size() const { return round_up((taps_ + 1) * channels(), kLine); }

  HWY_NOINLINE void add_line(Index line, float* totals) const {
    const op::Sliding& s = o_.shape;
    const Index pixel = channels(), x_step = s.window.stride.width * pixel;
    const auto rows = lines_.to(line % lines_.size());
    const float* sample = o_.x.data<float>() + line / lines_.size() * s.in.size();
    const float* dy = o_.dy.data<float>() + line * s.out.width * pixel;
    for_each_sums(pixel, [&](auto empty) HWY_ATTR {
      for (const Links::Link& row : rows) {
        for (Index tap = 0; const auto [first, end] : columns_) {
          auto sums = empty;
          const float* x = sample + row.source + s.window.column(first, tap) * pixel;
          for (Index i = first; i < end; ++i, x += x_step) sums.add(x, dy + i * pixel);
          sums.add_to(totals + row.weight + tap++ * pixel);
        }
      }
      if (!o_.dbias) return;
      for (Index i = 0; i < s.out.width; ++i) empty.add(dy + i * pixel);
      empty.add_to(totals + taps_ * pixel);
    });
  }

  void write(Range part, const float* sums) const {
    const auto total = [&](Index tap, Index c) {
      float sum = 0;
      for (int thread = 0; thread < threads_; ++thread)
        sum += sums[thread * thread_size() + tap * channels() + c];
      return sum;
    };
    for (Index c = part.begin; c < part.end; ++c) {
      for (Index tap = 0; tap < taps_; ++tap)
        o_.dweight.data<float>()[c * taps_ + tap] = total(tap, c);
      if (o_.dbias) o_.dbias.data<float>()[c] = total(taps_, c);
    }
  }

  op::ConvBackwardWeights o_;
  const Context* context_;
  Links lines_;
  std::vector<Range> columns_;  ///< of the output, for which each tap of a row reads no padding
  Index taps_;
  int threads_;
};

Kernel depthwise_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return DepthwiseWeightGradient(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(depthwise, op::ConvBackwardData, depthwise_backward_data)
COVEY_DISPATCH_AS(depthwise, op::ConvBackwardWeights, depthwise_backward_weights)

}  // namespace covey::cpu
#endif
