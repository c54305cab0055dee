// Direct convolution, for first layers and for strided ones with small filters. Input values are
// broadcast and vectors run along the output channels, so few input channels waste no lanes.
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/frame.hpp"
#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The same convolution, with each slice of its output taken for a sample.
op::Sliding by_slices(op::Sliding s) {
  s.batch *= std::exchange(s.out.depth, 1);
  return s;
}

/// A regular grid of output pixels that all use the same weights.
struct Grid {
  Extent pixels;
  Index down, across;             ///< from one window to the next, in the frame
  Index first, y_down, y_across;  ///< where the pixels go in their sample
  std::vector<Index> taps;        ///< of the first window, in the frame
  std::vector<Index> weights;     ///< for each tap, that of the first output channel
};

/// Forward is one grid. Backward to data is one for each remainder of the strides.
struct DirectCorrelation {
  Frame frame;
  std::vector<Grid> grids;
  Index batch;
  ImageShape out;
  const float* x;
  const float* weight;
  Index weight_stride;  ///< from one output channel to the next
  const float* bias;
  Merging merge;
  bool relu;
  float* y;

  Index width() const { return round_up(out.channels, kPanel); }
  /// A grid's filters lie panel by panel, each with a row for every tap and one for the bias.
  Index filters_size(const Grid& grid) const { return (std::ssize(grid.taps) + 1) * width(); }

  void pack(const Grid& grid, float* filters) const {
    const Index depth = std::ssize(grid.taps);
    std::fill_n(filters, filters_size(grid), 0.0F);
    for (Index k = 0; k < out.channels; ++k) {
      float* column = filters + k / kPanel * (depth + 1) * kPanel + k % kPanel;
      for (Index tap = 0; tap < depth; ++tap)
        column[tap * kPanel] = weight[grid.weights[tap] + k * weight_stride];
      if (bias != nullptr) column[depth * kPanel] = bias[k];
    }
  }

  /// One line of a grid, for the panel at `column`. `line` is its offset in y.
  HWY_NOINLINE void convolve(const Grid& grid, const float* windows, const float* panel,
                             Index column, Index line) const {
    const Index across = grid.across;
    const Index y_across = grid.y_across;
    const Index channels = out.channels;
    const Merging merging = merge;
    const bool rectify = relu;
    float* const outputs = y;
    const auto fill = [&](auto tile, Index pixel) HWY_ATTR {
      const float* corner = windows + pixel * across;
      const float* b = panel;
      for (const Index tap : grid.taps) {
        const float* upper = stepped(corner, tap);
        const float* lower = stepped(upper, 3 * across);
        tile.add([&](auto i) { return (i < 3 ? upper : lower)[i % 3 * across]; }, b);
        b += kPanel;
      }
      tile.for_each([&](Index i, Index j, Vector sum) HWY_ATTR {
        const Index offset = line + (pixel + i) * y_across;
        with_lanes(column + j, channels, [&](auto lanes) HWY_ATTR {
          const Vector value = sum + Whole{j}.load(b);
          lanes.store(rectify ? rectified(value) : merging(value, lanes, offset), outputs + offset);
        });
        if (j % kLine == 0) prefetch(outputs + offset + grid.y_down + column + j);
      });
    };
    for_each_tile({0, grid.pixels.width}, channels - column, fill);
  }

  void convolve(Index n, const float* framed, const float* filters) const {
    Lookahead gate(merge.gate, batch * out.size());
    Lookahead addend(merge.addend, batch * out.size());
    const Index lines =
        std::ssize(grids) * divide_up(out.channels, kPanel) * grids.front().pixels.height;
    for (Lookahead* next : {&gate, &addend})
      next->aim({(n + 1) * out.size(), (n + 2) * out.size()}, lines);
    for (const Grid& grid : grids) {
      for (Index row = 0; row < grid.pixels.height; ++row) {
        for (Index column = 0; column < out.channels; column += kPanel) {
          gate.advance();
          addend.advance();
          convolve(grid, framed + row * grid.down, filters + column * (std::ssize(grid.taps) + 1),
                   column, n * out.size() + grid.first + row * grid.y_down);
        }
      }
      filters += filters_size(grid);
    }
  }
};

Kernel kernel_of(const DirectCorrelation& c, Context& context) {
  Index filters_size = 0;
  for (const Grid& grid : c.grids) filters_size += c.filters_size(grid);
  const int threads = static_cast<int>(std::min<Index>(context.threads(), c.batch));
  context.reserve((filters_size + threads * c.frame.size()) * sizeof(float));
  return [=, &context] {
    auto* filters = context.workspace<float>();
    for (float* next = filters; const Grid& grid : c.grids)
      c.pack(grid, std::exchange(next, next + c.filters_size(grid)));
    context.parallel(c.batch, threads, [&](Range samples, int thread) {
      float* framed = filters + filters_size + thread * c.frame.size();
      std::fill_n(framed, c.frame.size(), 0.0F);
      for (Index n = samples.begin; n < samples.end; ++n) {
        c.frame.fill(c.x, n, framed);
        c.convolve(n, framed, filters);
      }
    });
  };
}

Kernel direct_forward(const op::Conv& o, Context& context) {
  const op::Sliding s = by_slices(o.shape);
  const Frame frame(o.shape);
  Grid grid{.pixels = {s.out.height, s.out.width},
            .down = frame.distance(s.window.stride.height, 0),
            .across = frame.distance(0, s.window.stride.width),
            .y_down = s.out.width * s.out.channels,
            .y_across = s.out.channels,
            .taps = frame.taps()};
  grid.weights.resize(grid.taps.size());
  std::iota(grid.weights.begin(), grid.weights.end(), 0);
  return kernel_of({.frame = frame,
                    .grids = {grid},
                    .batch = s.batch,
                    .out = s.out,
                    .x = o.x.data<float>(),
                    .weight = o.weight.data<float>(),
                    .weight_stride = std::ssize(grid.taps),
                    .bias = o.bias.data<float>(),
                    .relu = o.relu,
                    .y = o.y.data<float>()},
                   context);
}

/// The input pixels from (top, left) on in strides, which the same taps of the filters reach.
Grid grid_of_remainder(const op::Sliding& s, const Frame& frame, Index top, Index left) {
  const auto [kernel, stride, dilation, padding] = s.window;
  Grid grid{.pixels = {divide_up(s.in.height - top, stride.height),
                       divide_up(s.in.width - left, stride.width)},
            .down = frame.distance(1, 0),
            .across = frame.distance(0, 1),
            .first = (top * s.in.width + left) * s.in.channels,
            .y_down = stride.height * s.in.width * s.in.channels,
            .y_across = stride.width * s.in.channels};
  for (Index tap = 0; tap < kernel.area(); ++tap) {
    const Index down = top - s.window.row(0, tap / kernel.width);
    const Index right = left - s.window.column(0, tap % kernel.width);
    if (down % stride.height != 0 || right % stride.width != 0) continue;
    for (Index k = 0; k < s.out.channels; ++k) {
      grid.taps.push_back(frame.at(down / stride.height, right / stride.width) + k);
      grid.weights.push_back((k * kernel.area() + tap) * s.in.channels);
    }
  }
  return grid;
}

Kernel direct_backward_data(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  const auto [kernel, stride, dilation, padding] = s.window;
  const Frame frame(s.out,
                    {(kernel.height - 1) * dilation.height / stride.height,
                     (kernel.width - 1) * dilation.width / stride.width},
                    {divide_up(s.in.height + padding.height, stride.height),
                     divide_up(s.in.width + padding.width, stride.width)});
  std::vector<Grid> grids;
  for (Index top = 0; top < std::min(stride.height, s.in.height); ++top) {
    for (Index left = 0; left < std::min(stride.width, s.in.width); ++left)
      grids.push_back(grid_of_remainder(s, frame, top, left));
  }
  return kernel_of({.frame = frame,
                    .grids = grids,
                    .batch = s.batch,
                    .out = s.in,
                    .x = o.dy.data<float>(),
                    .weight = o.weight.data<float>(),
                    .weight_stride = 1,
                    .merge = Merging::of(o.merge),
                    .y = o.dx.data<float>()},
                   context);
}

class DirectWeightGradient {
 public:
  DirectWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : o_(o),
        context_(&context),
        frame_(o.shape),
        taps_(frame_.taps()),
        depth_(std::ssize(taps_)),
        threads_(static_cast<int>(std::min<Index>(context.threads(), by_slices(o.shape).batch))) {
    o_.shape = by_slices(o.shape);
    // The bias is one more tap, on a frame of ones. An even count of taps fills the tiles better.
    taps_.resize(round_up(rows(), 2), frame_.size());
    context.reserve(threads_ * thread_size() * sizeof(float));
  }

  void operator()() const {
    auto* workspace = context_->workspace<float>();
    context_->parallel(o_.shape.batch, threads_, [&](Range samples, int thread) {
      float* sums = workspace + thread * thread_size();
      float* framed = sums + sums_size();
      std::fill_n(std::fill_n(sums, sums_size() + frame_.size(), 0.0F), frame_.size(), 1.0F);
      for (Index n = samples.begin; n < samples.end; ++n) {
        frame_.fill(o_.x.data<float>(), n, framed);
        add_sample(n, framed, sums);
      }
    });
    const Index channels = o_.shape.out.channels;
    context_->parallel(rows(), context_->threads_for(threads_ * sums_size()), [&](Range taps, int) {
      for (int thread = 1; thread < threads_; ++thread) {
        for (Index i = taps.begin * channels; i < taps.end * channels; ++i)
          workspace[i] += workspace[thread * thread_size() + i];
      }
      for (Index k = 0; k < channels; ++k) {
        for (Index tap = taps.begin; tap < std::min(taps.end, depth_); ++tap)
          o_.dweight.data<float>()[k * depth_ + tap] = workspace[tap * channels + k];
      }
    });
    if (o_.dbias) std::copy_n(workspace + depth_ * channels, channels, o_.dbias.data<float>());
  }

 private:
  Index rows() const { return depth_ + (o_.dbias ? 1 : 0); }
  Index sums_size() const { return std::ssize(taps_) * o_.shape.out.channels; }
  /// A thread has a row of sums for each tap, its frame, and the frame of ones.
  Index thread_size() const { return sums_size() + 2 * frame_.size(); }

  void add_sample(Index n, const float* framed, float* sums) const {
    const ImageShape& out = o_.shape.out;
    const Index line = out.width * out.channels;
    // As many lines of dy at a time as stay in the first-level cache for all the taps.
    const Index lines = std::max<Index>(1, 4096 / line);
    const Index calls = divide_up(out.channels, kPanel) * divide_up(std::ssize(taps_), 6) *
                        std::min(lines, out.height);
    Lookahead next(o_.dy.data<float>(), o_.dy.size);
    for (Index first = 0; first < out.height; first += lines) {
      const Range some{first, std::min(out.height, first + lines)};
      const Index end = n * out.size() + some.end * line;
      next.aim({end, end + std::min(lines, out.height) * line}, calls);
      for (Index column = 0; column < out.channels; column += kPanel) {
        add_lines(some, framed, o_.dy.data<float>() + n * out.size(), column, sums, next);
      }
    }
  }

  HWY_NOINLINE void add_lines(Range lines, const float* framed, const float* dy, Index column,
                              float* sums, Lookahead& next) const {
    const Index channels = o_.shape.out.channels;
    const Index line_size = o_.shape.out.width * channels;
    const Index across = frame_.distance(0, o_.shape.window.stride.width);
    const auto fill = [&](auto tile, Index tap) HWY_ATTR {
      const Index* offsets = taps_.data() + tap;
      for (Index line = lines.begin; line < lines.end; ++line) {
        next.advance();
        const float* a = framed + frame_.distance(line * o_.shape.window.stride.height, 0);
        const float* b = dy + line * line_size + column;
        for (const float* end = b + line_size; b != end; a = stepped(a, across), b += channels) {
          tile.add([&](Index i) { return a[offsets[i]]; }, b);
        }
      }
      tile.add_to(sums + tap * channels + column, channels);
    };
    for_each_tile({0, std::ssize(taps_)}, channels - column, fill);
  }

  op::ConvBackwardWeights o_;
  const Context* context_;
  Frame frame_;
  std::vector<Index> taps_;
  Index depth_;
  int threads_;
};

Kernel direct_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return DirectWeightGradient(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(directly, op::Conv, direct_forward)
COVEY_DISPATCH_AS(directly, op::ConvBackwardData, direct_backward_data)
COVEY_DISPATCH_AS(directly, op::ConvBackwardWeights, direct_backward_weights)

}  // namespace covey::cpu
#endif
