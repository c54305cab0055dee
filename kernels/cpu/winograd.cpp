// Convolutions by Winograd's method, fused over blocks of tiles that stay in the cache.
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
  Extent kernel;
  Offset padding;
  const float* x;
  const float* first_weight;  ///< of the first tap, and how far on the next ones are:
  Index tap_stride, in_stride, out_stride;
  const float* bias;
  Merging merge;
  bool relu;
  float* y;
  Index filters = out.channels;

  /// For only some of the outputs' channels.
  Correlation band(Range channels) const {
    Correlation some = *this;
    some.filters = channels.size();
    some.first_weight += channels.begin * out_stride;
    for (const float** array : {&some.bias, &some.merge.addend, &some.merge.gate}) {
      if (*array != nullptr) *array += channels.begin;
    }
    some.y += channels.begin;
    return some;
  }
};

/// One point's products of a block. Each slice of the filters reads the patches a slice further on.
HWY_NOINLINE void multiply(const Correlation& c, const TileBlock& block, const Points& patches,
                           const float* filters, const Points& products, Index point) {
  const Index depth = c.in.channels, slices = c.kernel.depth, columns = c.filters;
  const Index a_row = patches.row, a_slice = block.tiles.size() * a_row, c_row = products.row;
  const float* a = patches.values + point * patches.point;
  float* sums = products.values + point * products.point;
  for (Index column = 0; column < columns; column += kPanel) {
    const float* b = filters + column * slices * depth;
    for_each_tile({0, block.rows()}, columns - column, [&](auto tile, Index row) HWY_ATTR {
      for (Index s = 0; s < slices; ++s)
        tile.add({a + s * a_slice + row * a_row, a_row, 1}, b + s * depth * kPanel, kPanel, depth);
      tile.store(sums + row * c_row + column, c_row);
    });
  }
}

template <class M>
class WinogradCorrelation {
 public:
  WinogradCorrelation(const Correlation& c, Context& context)
      : c_(c),
        context_(&context),
        tiling_(c.batch, c.out, M::kTile),
        // The more filters there are to stream through the cache, the more tiles should share them.
        blocking_(tiling_, c.out.depth, std::clamp<Index>(terms() * c.filters / 1024 * 6, 12, 48)),
        threads_(static_cast<int>(
            std::min<Index>(context.threads(), divide_up(blocking_.count(), Blocking::kWide)))),
        panels_(divide_up(c.filters, kPanel)),
        patches_(M::kPoints, blocking_.most_rows(c.kernel.depth), c.in.channels),
        products_(M::kPoints, blocking_.most_rows(), c.filters),
        black_(c.in.channels) {
    context.reserve((M::kPoints * filter_point() + threads_ * thread_size()) * sizeof(float));
  }

  void operator()() const {
    const Index rows = panels_ * terms();
    context_->parallel(rows, context_->threads_for(rows * kPanel * M::kPoints),
                       [&](Range part, int /*thread*/) { transform_filters(part); });
    context_->parallel(blocking_.count(), threads_,
                       [&](Range part, int thread) { convolve(part, thread); });
  }

 private:
  static constexpr Index kPixels = M::kTile.area(), kWidth = M::kTile.width;

  /// Of each product's sum.
  Index terms() const { return c_.kernel.depth * c_.in.channels; }
  Index filter_point() const { return panels_ * terms() * kPanel + kLine; }
  Index thread_size() const { return patches_.size + products_.size; }
  /// For each point and panel of outputs, a row for each term.
  float* filters() const { return context_->workspace<float>(); }

  void transform_filters(Range rows) const {
    constexpr Index kTaps = M::kTaps.area();
    const Index stride = filter_point();
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index first = row / terms() * kPanel, slice = row % terms() / c_.in.channels;
      const float* from = c_.first_weight + slice * kTaps * c_.tap_stride +
                          row % c_.in.channels * c_.in_stride + first * c_.out_stride;
      alignas(64) float taps[kTaps][kPanel] = {};
      for (Index tap = 0; tap < kTaps; ++tap) {
        const Index count = std::min(kPanel, c_.filters - first);
        if (c_.out_stride == 1 && count == kPanel) {
          std::copy_n(from + tap * c_.tap_stride, kPanel, taps[tap]);
        } else {
          for (Index k = 0; k < count; ++k)
            taps[tap][k] = from[tap * c_.tap_stride + k * c_.out_stride];
        }
      }
      for (Index k = 0; k < kPanel; k += kLanes) {
        float* to = filters() + row * kPanel + k;
        M::FilterToPoints::apply(
            [&](int i, int j) HWY_ATTR { return Whole{k}.load(taps[M::kTaps.width * i + j]); },
            [&](int i, int j, Vector value)
                HWY_ATTR { hn::Store(value, kFloats, to + (M::kRow * i + j) * stride); });
      }
    }
  }

  void convolve(Range part, int thread) const {
    Points patches = patches_;
    Points products = products_;
    patches.values = filters() + M::kPoints * filter_point() + thread * thread_size();
    products.values = patches.values + patches.size;

    const Rectangles x{c_.x, c_.in, c_.padding, black_.data()};
    // The next block of a volume is not one stretch of memory.
    const bool looks_ahead = c_.in.depth == 1 && c_.out.depth == 1;
    const Index in_size = looks_ahead ? c_.batch * c_.in.size() : 0;
    const Index out_size =
        looks_ahead && c_.filters == c_.out.channels ? c_.batch * c_.out.size() : 0;
    Lookahead input(c_.x, in_size);
    std::array outputs{Lookahead(c_.y, out_size), Lookahead(c_.merge.addend, out_size),
                       Lookahead(c_.merge.gate, out_size)};
    while (part.size() > 0) {
      const TileBlock block = blocking_.first_in(part);
      part.begin += block.tiles.size();
      to_points<typename M::PatchToPoints>(x, tiling_, reach_of(block, c_.kernel.depth), patches);
      const Range next{block.tiles.end, block.tiles.end + blocking_.tiles};
      input.aim(tiling_.stretch(next, in_size), M::kPoints);
      for (Lookahead& output : outputs)
        output.aim(tiling_.stretch(block.tiles, out_size), M::kPoints);
      for (Index point = 0; point < M::kPoints; ++point) {
        input.advance();
        for (Lookahead& output : outputs) output.advance();
        multiply(c_, block, patches, filters() + point * filter_point(), products, point);
      }
      write(block, products);
    }
  }

  /// The tile whose points lie `stride` apart from `first` on.
  static HWY_INLINE Line<kPixels> to_tile(const float* first, Index stride, Vector bias) {
    Line<kPixels> tile;
    const float* next = nullptr;
    const auto load = [&](int i, int j) HWY_ATTR {
      next =
          i == 0 ? std::exchange(first, stepped(first, stride)) : stepped(next, M::kRow * stride);
      const Vector value = hn::Load(kFloats, next);
      return i == M::kUnit / M::kRow && j == M::kUnit % M::kRow ? value + bias : value;
    };
    M::PointsToTile::apply(
        load, [&](int i, int j, Vector value) HWY_ATTR { tile.at[kWidth * i + j] = value; });
    return tile;
  }

  /// Transforms the products of a block back into y. The usual cases go without branches.
  void write(const TileBlock& block, const Points& products) const {
    const Merging merge = c_.merge;
    if (c_.relu) {
      write(block, products, [](Vector value, auto /*lanes*/, Index /*offset*/) HWY_ATTR {
        return rectified(value);
      });
    } else if (merge.addend != nullptr || merge.gate != nullptr) {
      write(block, products, merge);
    } else {
      write(block, products,
            [](Vector value, auto /*lanes*/, Index /*offset*/) HWY_ATTR { return value; });
    }
  }

  template <class Finish>
  HWY_NOINLINE void write(const TileBlock& block, const Points& products,
                          const Finish finish) const {
    const ImageShape out = c_.out;
    const Index line = out.width * out.channels;
    const float* row = products.values;
    for (Index slice = block.slices.begin; slice < block.slices.end; ++slice) {
      Tiling::Place place = tiling_.place(block.tiles.begin);
      for (Index t = 0; t < block.tiles.size(); ++t, tiling_.advance(place), row += products.row) {
        const Extent room{std::min(M::kTile.height, out.height - place.top),
                          std::min(kWidth, out.width - place.left)};
        const Index corner = place.sample * out.size() + (slice * out.height + place.top) * line +
                             place.left * out.channels;
        sweep({0, c_.filters}, [&, y = c_.y](auto lanes) HWY_ATTR {
          const Line<kPixels> tile = to_tile(row + lanes.at, products.point,
                                             c_.bias != nullptr ? lanes.load(c_.bias) : zeros());
          const auto store = [&](Index offset, Vector value) HWY_ATTR {
            lanes.store(finish(value, lanes, offset), y + offset);
          };
          if (lanes.count == kLanes && room.area() == kPixels) {
            unrolled<kPixels>([&](auto i) HWY_ATTR {
              store(corner + i / kWidth * line + i % kWidth * out.channels, tile.at[i]);
            });
            return;
          }
          const Line<kPixels> spilled = tile;
          for (Index i = 0; i < room.height; ++i) {
            for (Index j = 0; j < room.width; ++j)
              store(corner + i * line + j * out.channels, spilled.at[kWidth * i + j]);
          }
        });
      }
    }
  }

  Correlation c_;
  const Context* context_;
  Tiling tiling_;
  Blocking blocking_;
  int threads_;
  Index panels_;
  Points patches_, products_;
  std::vector<float> black_;
};

Kernel kernel_of(const Correlation& c, Context& context) {
  return with_method(c.kernel, [&]<class M>(M) {
    const Index width = band_width(M::kPoints, c.kernel.depth * c.in.channels, c.filters);
    std::vector<Kernel> bands;
    for (Index first = 0; first < c.filters; first += width)
      bands.emplace_back(
          WinogradCorrelation<M>(c.band({first, std::min(c.filters, first + width)}), context));
    return in_turn(std::move(bands));
  });
}

Kernel winograd_forward(const op::Conv& o, Context& context) {
  const op::Sliding& s = o.shape;
  return kernel_of({.batch = s.batch,
                    .in = s.in,
                    .out = s.out,
                    .kernel = s.window.kernel,
                    .padding = s.window.padding,
                    .x = o.x.data<float>(),
                    .first_weight = o.weight.data<float>(),
                    .tap_stride = s.in.channels,
                    .in_stride = 1,
                    .out_stride = s.window.kernel.volume() * s.in.channels,
                    .bias = o.bias.data<float>(),
                    .merge = {},
                    .relu = o.relu,
                    .y = o.y.data<float>()},
                   context);
}

Kernel winograd_backward_data(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  const auto [kernel, stride, dilation, padding] = s.window;
  return kernel_of({.batch = s.batch,
                    .in = s.out,
                    .out = s.in,
                    .kernel = kernel,
                    .padding = {kernel.height - 1 - padding.height,
                                kernel.width - 1 - padding.width, kernel.depth - 1 - padding.depth},
                    .x = o.dy.data<float>(),
                    .first_weight = o.weight.data<float>() + (kernel.volume() - 1) * s.in.channels,
                    .tap_stride = -s.in.channels,
                    .in_stride = kernel.volume() * s.in.channels,
                    .out_stride = 1,
                    .bias = nullptr,
                    .merge = Merging::of(o.merge),
                    .relu = false,
                    .y = o.dx.data<float>()},
                   context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(by_winograd, op::Conv, winograd_forward)
COVEY_DISPATCH_AS(by_winograd, op::ConvBackwardData, winograd_backward_data)

}  // namespace covey::cpu
#endif
