// 3x3 convolutions by Winograd's method, fused over blocks of tiles that stay in the cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"
#include "kernels/cpu/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// Forward, or backward to data, which is the same with the filters turned round.
struct Correlation {
  Index batch;
  ImageShape in, out;
  Offset padding;
  const float* x;
  const float* first_weight;  ///< of the top left tap, and how far on the next ones are:
  Index tap_stride, in_stride, out_stride;
  const float* bias;
  Merging merge;
  bool relu;
  float* y;
};

using Square = Line<16>;

/// The tile whose points lie `stride` apart from `first` on.
HWY_INLINE Square to_tile(const float* first, Index stride, Vector bias) {
  Square tile;
  const float* next = nullptr;
  const auto load = [&](int i, int j) HWY_ATTR {
    next = i == 0 ? std::exchange(first, stepped(first, stride)) : stepped(next, 6 * stride);
    // Point (1, 1) enters each pixel of the tile once, so it carries the bias to them all.
    return i == 1 && j == 1 ? hn::Load(kFloats, next) + bias : hn::Load(kFloats, next);
  };
  transform<PointsToTile>(load,
                          [&](int i, int j, Vector value) HWY_ATTR { tile.at[4 * i + j] = value; });
  return tile;
}

class WinogradCorrelation {
 public:
  WinogradCorrelation(const Correlation& c, Context& context)
      : c_(c),
        context_(&context),
        tiling_(c.batch, c.out),
        // The more filters there are to stream through the cache, the more tiles should share them.
        block_(std::clamp<Index>(c.in.channels * c.out.channels / 1024 * 6, 12, 48)),
        threads_(static_cast<int>(std::min<Index>(context.threads(), divide_up(tiling_.count, 6)))),
        panels_(divide_up(c.out.channels, kPanel)),
        patches_(block_, c.in.channels),
        products_(block_, c.out.channels),
        black_(c.in.channels) {
    context.reserve((kPoints * filter_point() + threads_ * thread_size()) * sizeof(float));
  }

  void operator()() const {
    const Index rows = panels_ * c_.in.channels;
    context_->parallel(rows, context_->threads_for(rows * kPanel * kPoints),
                       [&](Range part, int /*thread*/) { transform_filters(part); });
    context_->parallel(tiling_.count, threads_,
                       [&](Range tiles, int thread) { convolve(tiles, thread); });
  }

 private:
  Index filter_point() const { return panels_ * c_.in.channels * kPanel + kLine; }
  Index thread_size() const { return patches_.size() + products_.size(); }
  /// For each point and panel of outputs, a row for each input channel.
  float* filters() const { return context_->workspace<float>(); }

  void transform_filters(Range rows) const {
    const Index stride = filter_point();
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index first = row / c_.in.channels * kPanel;
      const float* from =
          c_.first_weight + row % c_.in.channels * c_.in_stride + first * c_.out_stride;
      alignas(64) float taps[9][kPanel] = {};
      for (Index tap = 0; tap < 9; ++tap) {
        for (Index k = 0; k < std::min(kPanel, c_.out.channels - first); ++k)
          taps[tap][k] = from[tap * c_.tap_stride + k * c_.out_stride];
      }
      for (Index k = 0; k < kPanel; k += kLanes) {
        float* to = filters() + row * kPanel + k;
        transform<FilterToPoints>(
            [&](int i, int j) HWY_ATTR { return Whole{k}.load(taps[3 * i + j]); },
            [&](int i, int j, Vector value)
                HWY_ATTR { hn::Store(value, kFloats, to + (6 * i + j) * stride); });
      }
    }
  }

  void convolve(Range tiles, int thread) const {
    Points patches = patches_;
    Points products = products_;
    patches.values = filters() + kPoints * filter_point() + thread * thread_size();
    products.values = patches.values + patches.size();

    const Index in_size = c_.batch * c_.in.size();
    const Index out_size = c_.batch * c_.out.size();
    Lookahead input(c_.x, in_size);
    std::array outputs{Lookahead(c_.y, out_size), Lookahead(c_.merge.addend, out_size),
                       Lookahead(c_.merge.gate, out_size)};
    for (Index begin = tiles.begin; begin < tiles.end; begin += block_) {
      const Range block{begin, std::min(tiles.end, begin + block_)};
      to_points<PatchToPoints>({c_.x, c_.in, c_.padding, black_.data()}, tiling_, block, patches);
      input.aim(tiling_.stretch({block.end, block.end + block_}, in_size), kPoints);
      for (Lookahead& output : outputs) output.aim(tiling_.stretch(block, out_size), kPoints);
      for (Index point = 0; point < kPoints; ++point) {
        input.advance();
        for (Lookahead& output : outputs) output.advance();
        multiply(point, block.size(), patches, products);
      }
      write(block, products);
    }
  }

  HWY_NOINLINE void multiply(Index point, Index tiles, const Points& patches,
                             const Points& products) const {
    const Index depth = c_.in.channels;
    const Index a_row = patches.row;
    const Index c_row = products.row;
    const Index columns = c_.out.channels;
    const float* a = patches.values + point * patches.point;
    const float* b = filters() + point * filter_point();
    float* c = products.values + point * products.point;
    for (Index column = 0; column < columns; column += kPanel, b += depth * kPanel) {
      for_each_tile({0, tiles}, columns - column, [&](auto tile, Index row) HWY_ATTR {
        tile.add({a + row * a_row, a_row, 1}, b, kPanel, depth);
        tile.store(c + row * c_row + column, c_row);
      });
    }
  }

  /// Transforms the products of a block back into y. The usual cases go without branches.
  void write(Range tiles, const Points& products) const {
    const Merging merge = c_.merge;
    if (c_.relu) {
      write(tiles, products, [](Vector value, auto /*lanes*/, Index /*offset*/) HWY_ATTR {
        return rectified(value);
      });
    } else if (merge.addend != nullptr || merge.gate != nullptr) {
      write(tiles, products, merge);
    } else {
      write(tiles, products,
            [](Vector value, auto /*lanes*/, Index /*offset*/) HWY_ATTR { return value; });
    }
  }

  template <class Finish>
  HWY_NOINLINE void write(Range tiles, const Points& products, const Finish finish) const {
    const ImageShape out = c_.out;
    const Index line = out.width * out.channels;
    Tiling::Place place = tiling_.place(tiles.begin);
    for (Index t = 0; t < tiles.size(); ++t, tiling_.advance(place)) {
      const Extent room{std::min<Index>(4, out.height - place.top),
                        std::min<Index>(4, out.width - place.left)};
      const Index corner = place.sample * out.size() + place.top * line + place.left * out.channels;
      sweep({0, out.channels}, [&, y = c_.y](auto lanes) HWY_ATTR {
        const Square tile = to_tile(products.values + t * products.row + lanes.at, products.point,
                                    c_.bias != nullptr ? lanes.load(c_.bias) : zeros());
        const auto store = [&](Index offset, Vector value)
                               HWY_ATTR { lanes.store(finish(value, lanes, offset), y + offset); };
        if (lanes.count == kLanes && room.area() == 16) {
          unrolled<16>([&](auto i) HWY_ATTR {
            store(corner + i / 4 * line + i % 4 * out.channels, tile.at[i]);
          });
          return;
        }
        const Square spilled = tile;
        for (Index i = 0; i < room.height; ++i) {
          for (Index j = 0; j < room.width; ++j)
            store(corner + i * line + j * out.channels, spilled.at[4 * i + j]);
        }
      });
    }
  }

  Correlation c_;
  const Context* context_;
  Tiling tiling_;
  Index block_;
  int threads_;
  Index panels_;
  Points patches_, products_;
  std::vector<float> black_;
};

Kernel winograd_forward(const op::Conv& o, Context& context) {
  const op::Sliding& s = o.shape;
  return WinogradCorrelation({.batch = s.batch,
                              .in = s.in,
                              .out = s.out,
                              .padding = s.window.padding,
                              .x = o.x.data<float>(),
                              .first_weight = o.weight.data<float>(),
                              .tap_stride = s.in.channels,
                              .in_stride = 1,
                              .out_stride = 9 * s.in.channels,
                              .bias = o.bias.data<float>(),
                              .merge = {},
                              .relu = o.relu,
                              .y = o.y.data<float>()},
                             context);
}

Kernel winograd_backward_data(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  return WinogradCorrelation({.batch = s.batch,
                              .in = s.out,
                              .out = s.in,
                              .padding = {2 - s.window.padding.height, 2 - s.window.padding.width},
                              .x = o.dy.data<float>(),
                              .first_weight = o.weight.data<float>() + 8 * s.in.channels,
                              .tap_stride = -s.in.channels,
                              .in_stride = 9 * s.in.channels,
                              .out_stride = 1,
                              .bias = nullptr,
                              .merge = Merging::of(o.merge),
                              .relu = false,
                              .y = o.dx.data<float>()},
                             context);
}

/// The gradient of the transformed filters is, point by point, the product of the transformed
/// output gradients and patches. Each thread sums that over its tiles; then it is transformed back.
class WinogradWeightGradient {
 public:
  WinogradWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : o_(o),
        context_(&context),
        tiling_(o.shape.batch, o.shape.out),
        block_(std::clamp<Index>(std::min(inputs(), outputs()), 32, 64)),
        threads_(
            static_cast<int>(std::min<Index>(context.threads(), divide_up(tiling_.count, block_)))),
        patches_(block_, inputs()),
        gradients_(block_, outputs()),
        sums_(outputs(), inputs()),
        black_(std::max(inputs(), outputs())) {
    context.reserve(threads_ * thread_size() * sizeof(float));
  }

  void operator()() const {
    context_->parallel(tiling_.count, threads_,
                       [&](Range tiles, int thread) { add_up(tiles, thread); });
    context_->parallel(outputs(), context_->threads_for(threads_ * sums_.size()),
                       [&](Range filters, int /*thread*/) { write(filters); });
  }

 private:
  Index inputs() const { return o_.shape.in.channels; }
  Index outputs() const { return o_.shape.out.channels; }
  Index bias_size() const { return round_up(outputs(), kLine); }
  /// A thread has its sums for the weights, those for the bias, and the points of one block.
  Index thread_size() const {
    return sums_.size() + bias_size() + patches_.size() + gradients_.size();
  }

  void add_up(Range tiles, int thread) const {
    Points sums = sums_;
    Points patches = patches_;
    Points gradients = gradients_;
    sums.values = context_->workspace<float>() + thread * thread_size();
    float* bias = sums.values + sums.size();
    patches.values = bias + bias_size();
    gradients.values = patches.values + patches.size();
    std::fill(sums.values, patches.values, 0.0F);

    const Squares x{o_.x.data<float>(), o_.shape.in, o_.shape.window.padding, black_.data()};
    const Squares dy{o_.dy.data<float>(), o_.shape.out, {0, 0}, black_.data()};
    Lookahead next_x(x.images, o_.x.size);
    Lookahead next_dy(dy.images, o_.dy.size);
    for (Index begin = tiles.begin; begin < tiles.end; begin += block_) {
      const Range block{begin, std::min(tiles.end, begin + block_)};
      to_points<PatchToPoints>(x, tiling_, block, patches);
      to_points<TileToPoints>(dy, tiling_, block, gradients);
      const Index calls = kPoints * divide_up(inputs(), kPanel) * divide_up(outputs(), 6);
      next_x.aim(tiling_.stretch({block.end, block.end + block_}, o_.x.size), calls);
      next_dy.aim(tiling_.stretch({block.end, block.end + block_}, o_.dy.size), calls);
      for (Index point = 0; point < kPoints; ++point) {
        multiply(point, block.size(), gradients, patches, sums, [&] {
          next_x.advance();
          next_dy.advance();
        });
      }
      if (o_.dbias) add_bias(block.size(), gradients, bias);
    }
  }

  template <class Meanwhile>
  HWY_NOINLINE void multiply(Index point, Index tiles, const Points& gradients,
                             const Points& patches, const Points& sums,
                             const Meanwhile& meanwhile) const {
    const Strided a{gradients.values + point * gradients.point, 1, gradients.row};
    const float* b = patches.values + point * patches.point;
    float* c = sums.values + point * sums.point;
    const Index b_step = patches.row;
    const Index c_row = sums.row;
    for (Index column = 0; column < inputs(); column += kPanel) {
      for_each_tile({0, outputs()}, inputs() - column, [&](auto tile, Index row) HWY_ATTR {
        meanwhile();
        tile.add({a.first + row, 1, a.step}, b + column, b_step, tiles);
        tile.add_to(c + row * c_row + column, c_row);
      });
    }
  }

  /// Point (1, 1) of a tile is the sum of its pixels.
  void add_bias(Index tiles, const Points& gradients, float* bias) const {
    const float* totals = gradients.values + 7 * gradients.point;
    sweep({0, outputs()}, [&](auto lanes) HWY_ATTR {
      Vector sum = zeros();
      for (Index t = 0; t < tiles; ++t) sum += lanes.load(totals + t * gradients.row);
      lanes.store(lanes.load(bias) + sum, bias);
    });
  }

  void write(Range filters) const {
    const Index stride = thread_size();
    for (Index filter = filters.begin; filter < filters.end; ++filter) {
      float* to = o_.dweight.data<float>() + filter * 9 * inputs();
      float* sums = context_->workspace<float>() + filter * sums_.row;
      for (Index c = 0; c < inputs(); c += kLanes) {
        Vector totals[kPoints];
        for (Index point = 0; point < kPoints; ++point) {
          totals[point] = zeros();
          for (int thread = 0; thread < threads_; ++thread)
            totals[point] += Whole{c}.load(sums + thread * stride + point * sums_.point);
        }
        const Partial lanes{c, std::min(kLanes, inputs() - c)};
        transform<PointsToFilter>([&](int i, int j) HWY_ATTR { return totals[6 * i + j]; },
                                  [&](int i, int j, Vector value) HWY_ATTR {
                                    lanes.store(value, to + (3 * i + j) * inputs());
                                  });
      }
      if (!o_.dbias) continue;
      float total = 0;
      for (int thread = 0; thread < threads_; ++thread)
        total += context_->workspace<float>()[thread * stride + sums_.size() + filter];
      o_.dbias.data<float>()[filter] = total;
    }
  }

  op::ConvBackwardWeights o_;
  const Context* context_;
  Tiling tiling_;
  Index block_;
  int threads_;
  Points patches_, gradients_, sums_;
  std::vector<float> black_;
};

Kernel winograd_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return WinogradWeightGradient(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(by_winograd, op::Conv, winograd_forward)
COVEY_DISPATCH_AS(by_winograd, op::ConvBackwardData, winograd_backward_data)
COVEY_DISPATCH_AS(by_winograd, op::ConvBackwardWeights, winograd_backward_weights)

}  // namespace covey::cpu
#endif
