// The weights' gradient as one product, with a term for each output pixel. One side is the output's
// gradient, and the other is what the windows read, which is gathered a panel at a time. Vectors
// run along that side, unless it is simply the input and has fewer channels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product_weights.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/band_split.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

class ProductWeightGradient {
 public:
  ProductWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : context_(&context),
        shape_(o.shape),
        gathers_(!is_one_by_one(shape_)),
        widens_(!gathers_ && o.shape.out.channels > o.shape.in.channels),
        narrow_(widens_ ? o.x : o.dy),
        wide_(widens_ ? o.dy : o.x),
        dweight_(o.dweight),
        pixels_(o.shape.batch * o.shape.out.pixels()),
        rows_(narrow_.size / pixels_),
        columns_(dweight_.size / rows_),
        band_(std::min(columns_, std::max<Index>(64, kMostSums / rows_ / 64 * 64))),
        split_(context.threads(), divide_up(columns_, band_), divide_up(pixels_, kBlock)) {
    context.reserve(split_.threads() * thread_size() * sizeof(float));
  }

  void operator()() const {
    auto* workspace = context_->workspace<float>();
    split_.run(
        *context_,
        [&](Index band, int part, int thread) {
          const Range pixels = Range{0, pixels_}.part(part, split_.parts);
          float* sums = workspace + thread * thread_size();
          std::fill_n(sums, rows_ * band_, 0.0F);
          for (Index begin = pixels.begin; begin < pixels.end; begin += kBlock)
            add_block({begin, std::min(pixels.end, begin + kBlock)}, columns_of(band), sums);
        },
        [&](Index band, int part, int first_thread) {
          write(columns_of(band), part, workspace + first_thread * thread_size());
        });
  }

 private:
  /// So many pixels of a panel stay in the first-level cache for all the rows.
  static constexpr Index kBlock = 96;
  /// So many stay in the second.
  static constexpr Index kMostSums = 1 << 16;
  static constexpr int kVectors = kHasAvx512 ? 4 : 2;

  /// A thread has the sums of a band, a panel of a block, and its narrow side.
  Index thread_size() const {
    return round_up(rows_ * band_ + kBlock * (kVectors * kLanes + narrow_step()), kLine);
  }
  Range columns_of(Index band) const {
    return {band * band_, std::min(columns_, (band + 1) * band_)};
  }
  /// Pixels that lie a multiple of 512 bytes apart would all want the same few sets of the cache.
  static bool collides(Index channels) { return channels % 128 == 0; }
  Index narrow_step() const { return collides(rows_) ? rows_ + kLine : rows_; }

  static const float* copied(Strided from, Range block, Index width, Index step, float* to) {
    for (Index i = 0; i < block.size(); ++i) {
      sweep({0, width}, [&](auto lanes) HWY_ATTR {
        lanes.store(lanes.load(from.first + i * from.row), to + i * step);
      });
    }
    return to;
  }

  /// These columns all belong to one tap.
  const float* gathered(Range block, Range columns, float* panel) const {
    const auto& [batch, in, out, window, groups] = shape_;
    const Index tap = columns.begin / in.channels, width = columns.size();
    const float* x = wide_.data<float>() + columns.begin % in.channels;
    float* to = panel;
    for (Index pixel = block.begin; pixel < block.end;) {
      const Index line = pixel / out.width, end = std::min(block.end, (line + 1) * out.width);
      const Index slice = window.slice(line / out.height % out.depth, tap / window.kernel.area());
      const Index row =
          window.row(line % out.height, tap / window.kernel.width % window.kernel.height);
      const bool is_inside = slice >= 0 && slice < in.depth && row >= 0 && row < in.height;
      const Index first = ((pixel / out.pixels() * in.depth + slice) * in.height + row) * in.width;
      Index column = window.column(pixel % out.width, tap % window.kernel.width);
      for (; pixel < end; ++pixel, column += window.stride.width, to += width) {
        const bool reads = is_inside && column >= 0 && column < in.width;
        for (Whole lanes{0}; lanes.at < width; lanes.at += kLanes)
          lanes.store(reads ? lanes.load(x + (first + column) * in.channels) : zeros(), to);
      }
    }
    return panel;
  }

  HWY_NOINLINE void add_block(Range block, Range band, float* sums) const {
    const Index rows = rows_, columns = columns_, a_step = narrow_step(), c_row = band_;
    float* panel = sums + rows * c_row;
    const float* a = narrow_.data<float>() + block.begin * rows;
    if (collides(rows))
      a = copied({a, rows}, block, rows, a_step, panel + kBlock * kVectors * kLanes);
    const Index calls = divide_up(band.size(), kVectors * kLanes) * divide_up(rows, 6);
    Lookahead next_a(narrow_.data<float>(), narrow_.size);
    next_a.aim({block.end * rows, (block.end + kBlock) * rows}, calls);
    Lookahead next_b(band.size() == columns && !gathers_ ? wide_.data<float>() : nullptr,
                     wide_.size);
    next_b.aim({block.end * columns, (block.end + kBlock) * columns}, calls);
    for (Index column = band.begin, width = kVectors * kLanes; column < band.end; column += width) {
      while (column + width > band.end) width /= 2;
      const float* b = gathers_ ? gathered(block, {column, column + width}, panel)
                                : wide_.data<float>() + block.begin * columns + column;
      if (!gathers_ && collides(columns)) b = copied({b, columns}, block, width, width, panel);
      const Index b_step = b == panel ? width : columns;
      for_each_tile<kVectors>({0, rows}, width, [&](auto tile, Index row) HWY_ATTR {
        next_a.advance();
        next_b.advance();
        tile.add({a + row, 1, a_step}, b, b_step, block.size());
        tile.add_to(sums + row * c_row + column - band.begin, c_row);
      });
    }
  }

  /// Adds up the parts' sums, for this part's share of the rows.
  void write(Range band, int part, const float* sums) const {
    auto* dweight = dweight_.data<float>();
    const Range rows = Range{0, rows_}.part(part, split_.parts);
    for (Index column = band.begin; column < band.end; column += kLanes) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Whole lanes{row * band_ + column - band.begin};
        Vector total = lanes.load(sums);
        for (int other = 1; other < split_.parts; ++other)
          total += lanes.load(sums + other * thread_size());
        if (!widens_) {
          Whole{row * columns_ + column}.store(total, dweight);
          continue;
        }
        float totals[kLanes];
        Whole{0}.store(total, totals);
        for (Index i = 0; i < kLanes; ++i) dweight[(column + i) * rows_ + row] = totals[i];
      }
    }
  }

  const Context* context_;
  op::Sliding shape_;
  bool gathers_, widens_;
  Tensor narrow_, wide_, dweight_;
  Index pixels_, rows_, columns_;
  Index band_;  ///< of columns
  BandSplit split_;
};

Kernel product_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return ProductWeightGradient(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(as_one_product, op::ConvBackwardWeights, product_backward_weights)

}  // namespace covey::cpu
#endif
