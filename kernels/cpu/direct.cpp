// Direct convolution, for the first layer of a network, where there are too few input channels
// for vectors or for Winograd. Pixels are broadcast, and vectors run along the filters.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// One image at a time with its padding written out, so that every tap is a fixed distance away.
class PaddedImage {
 public:
  explicit PaddedImage(const op::Sliding& s)
      : s_(s),
        height_(
            std::max(s.in.height, s.window.row(s.out.height - 1, s.window.kernel.height - 1) + 1) +
            s.window.padding.height),
        line_(
            (std::max(s.in.width, s.window.column(s.out.width - 1, s.window.kernel.width - 1) + 1) +
             s.window.padding.width) *
            s.in.channels) {
    for (Index i = 0; i < s.window.kernel.height; ++i) {
      for (Index j = 0; j < s.window.kernel.width * s.in.channels; ++j) {
        taps.push_back(i * s.window.dilation.height * line_ +
                       j / s.in.channels * s.window.dilation.width * s.in.channels +
                       j % s.in.channels);
      }
    }
  }

  Index size() const { return round_up(height_ * line_, kLine); }
  /// The distances from one window to the next below it and beside it.
  Index down() const { return s_.window.stride.height * line_; }
  Index across() const { return s_.window.stride.width * s_.in.channels; }

  /// Copies sample `n` into `padded`, whose borders must be zero already.
  void fill(const Tensor& x, Index n, float* padded) const {
    const Index length = s_.in.width * s_.in.channels;
    float* to =
        padded + s_.window.padding.height * line_ + s_.window.padding.width * s_.in.channels;
    for (Index row = 0; row < s_.in.height; ++row) {
      std::copy_n(x.data<float>() + n * s_.in.size() + row * length, length, to + row * line_);
    }
  }

  std::vector<Index>
      taps;  ///< where each weight of a filter finds its pixel, from the window's corner

 private:
  op::Sliding s_;
  Index height_, line_;
};

/// `filters` has a row of `width` for each tap.
HWY_NOINLINE void convolve(const op::Conv& o, const PaddedImage& image, const float* padded,
                           const float* filters, Index width, float* y) {
  const auto [height, pixels, channels] = o.shape.out;
  const Index across = image.across();
  const Index depth = std::ssize(image.taps);
  const Index* taps = image.taps.data();
  const float* bias = filters + depth * width;
  const bool relu = o.relu;
  for (Index line = 0; line < height; ++line, padded += image.down(), y += pixels * channels) {
    for (Index column = 0; column < channels; column += kPanel) {
      for_each_tile({0, pixels}, channels - column,
                    [&, channels = channels, pixels = pixels](auto tile, Index pixel) HWY_ATTR {
                      const float* corner = padded + pixel * across;
                      const float* b = filters + column;
                      for (Index k = 0; k < depth; ++k, b += width) {
                        const float* upper = stepped(corner, taps[k]);
                        const float* lower = stepped(upper, 3 * across);
                        tile.add([&](auto i) { return (i < 3 ? upper : lower)[i % 3 * across]; },
                                 b);
                      }
                      tile.for_each([&](Index i, Index j, Vector sum) HWY_ATTR {
                        float* out = y + (pixel + i) * channels;
                        const Vector value = sum + Whole{column + j}.load(bias);
                        with_lanes(column + j, channels, [&](auto lanes) HWY_ATTR {
                          lanes.store(relu ? rectified(value) : value, out);
                        });
                        if (j % kLine == 0) prefetch(out + pixels * channels + column + j);
                      });
                    });
    }
  }
}

Kernel direct_forward(const op::Conv& o, Context& context) {
  const PaddedImage image(o.shape);
  const Index depth = std::ssize(image.taps);
  const Index width = round_up(o.shape.out.channels, kLine);
  const int threads = static_cast<int>(std::min<Index>(context.threads(), o.shape.batch));
  context.reserve(((depth + 1) * width + threads * image.size()) * sizeof(float));
  return [=, &context] {
    auto* filters = context.workspace<float>();
    std::fill_n(filters, (depth + 1) * width, 0.0F);
    for (Index k = 0; k < o.shape.out.channels; ++k) {
      for (Index tap = 0; tap < depth; ++tap)
        filters[tap * width + k] = o.weight.data<float>()[k * depth + tap];
      if (o.bias) filters[depth * width + k] = o.bias.data<float>()[k];
    }
    context.parallel(o.shape.batch, threads, [&](Range samples, int thread) {
      float* padded = filters + (depth + 1) * width + thread * image.size();
      std::fill_n(padded, image.size(), 0.0F);
      for (Index n = samples.begin; n < samples.end; ++n) {
        image.fill(o.x, n, padded);
        convolve(o, image, padded, filters, width, o.y.data<float>() + n * o.shape.out.size());
      }
    });
  };
}

/// Adds one sample to `sums`, which have a row for each of `taps`.
HWY_NOINLINE void add_gradient(const Shape& out, const PaddedImage& image,
                               const std::vector<Index>& taps, const float* padded, const float* dy,
                               float* sums) {
  const auto [height, pixels, channels] = out;
  const Index across = image.across();
  // As many lines of dy at a time as stay in the first-level cache for all the taps.
  const Index lines = std::max<Index>(1, 4096 / (pixels * channels));
  const Index calls = divide_up(channels, kPanel) * divide_up(std::ssize(taps), 6) * lines;
  Lookahead next(dy, 2 * out.size());
  for (Index first = 0; first < height; first += lines) {
    const Index end = std::min(height, first + lines);
    next.aim({end * pixels * channels, (end + lines) * pixels * channels}, calls);
    for (Index column = 0; column < channels; column += kPanel) {
      for_each_tile({0, std::ssize(taps)}, channels - column,
                    [&, channels = channels, pixels = pixels](auto tile, Index tap) HWY_ATTR {
                      const Index* offsets = taps.data() + tap;
                      for (Index line = first; line < end; ++line) {
                        next.advance();
                        const float* a = padded + line * image.down();
                        const float* b = dy + line * pixels * channels + column;
                        for (Index pixel = 0; pixel < pixels;
                             ++pixel, a = stepped(a, across), b += channels) {
                          tile.add([&](Index i) { return a[offsets[i]]; }, b);
                        }
                      }
                      tile.for_each([&](Index i, Index j, Vector value) HWY_ATTR {
                        float* sum = sums + (tap + i) * channels + column + j;
                        hn::StoreU(hn::LoadU(kFloats, sum) + value, kFloats, sum);
                      });
                    });
    }
  }
}

Kernel direct_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  const PaddedImage image(o.shape);
  const Index depth = std::ssize(image.taps);
  const Index channels = o.shape.out.channels;
  // The bias is one more tap, on an image of ones. More such taps fill up the last tile.
  std::vector<Index> taps = image.taps;
  taps.resize(round_up(depth + (o.dbias ? 1 : 0), 2), image.size());
  const Index sums_size = round_up(std::ssize(taps) * channels, kLine);
  const Index stride = sums_size + 2 * image.size();
  const int threads = static_cast<int>(std::min<Index>(context.threads(), o.shape.batch));
  context.reserve(threads * stride * sizeof(float));
  return [=, &context] {
    auto* workspace = context.workspace<float>();
    context.parallel(o.shape.batch, threads, [&](Range samples, int thread) {
      float* sums = workspace + thread * stride;
      float* padded = sums + sums_size;
      std::fill_n(std::fill_n(sums, sums_size + image.size(), 0.0F), image.size(), 1.0F);
      for (Index n = samples.begin; n < samples.end; ++n) {
        image.fill(o.x, n, padded);
        add_gradient(o.shape.out, image, taps, padded, o.dy.data<float>() + n * o.shape.out.size(),
                     sums);
      }
    });
    for (Index i = 0; i < (depth + (o.dbias ? 1 : 0)) * channels; ++i) {
      float total = 0;
      for (int thread = 0; thread < threads; ++thread) total += workspace[thread * stride + i];
      const Index tap = i / channels;
      (tap < depth ? o.dweight.data<float>()[i % channels * depth + tap]
                   : o.dbias.data<float>()[i % channels]) = total;
    }
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(directly, op::Conv, direct_forward)
COVEY_DISPATCH_AS(directly, op::ConvBackwardWeights, direct_backward_weights)

}  // namespace covey::cpu
#endif
