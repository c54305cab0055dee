// The weights' gradient of a 1x1 convolution, which is one product with a term for each pixel.
// Vectors run along the side that has more channels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/one_by_one.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

class OneByOneWeightGradient {
 public:
  OneByOneWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : context_(&context),
        widens_(o.shape.out.channels > o.shape.in.channels),
        narrow_(widens_ ? o.x : o.dy),
        wide_(widens_ ? o.dy : o.x),
        dweight_(o.dweight),
        pixels_(o.shape.batch * o.shape.in.pixels()),
        rows_(narrow_.size / pixels_),
        columns_(wide_.size / pixels_),
        threads_(static_cast<int>(std::min<Index>(context.threads(), divide_up(pixels_, kBlock)))) {
    context.reserve(threads_ * dweight_.bytes());
  }

  void operator()() const {
    auto* workspace = context_->workspace<float>();
    context_->parallel(pixels_, threads_, [&](Range part, int thread) {
      float* sums = workspace + thread * dweight_.size;
      std::fill_n(sums, dweight_.size, 0.0F);
      for (Index begin = part.begin; begin < part.end; begin += kBlock)
        add_block({begin, std::min(part.end, begin + kBlock)}, sums);
    });
    context_->parallel(columns_ / kLine, context_->threads_for(threads_ * dweight_.size),
                       [&](Range lines, int /*thread*/) { write(lines, workspace); });
  }

 private:
  /// So many pixels of a panel stay in the first-level cache for all the rows.
  static constexpr Index kBlock = 96;
  static constexpr int kVectors = kHasAvx512 ? 4 : 2;

  HWY_NOINLINE void add_block(Range block, float* sums) const {
    const Index rows = rows_, columns = columns_;
    const float* a = narrow_.data<float>() + block.begin * rows;
    const float* b = wide_.data<float>() + block.begin * columns;
    const Index calls = divide_up(columns, kVectors * kLanes) * divide_up(rows, 6);
    Lookahead next_a(narrow_.data<float>(), narrow_.size);
    next_a.aim({block.end * rows, (block.end + kBlock) * rows}, calls);
    const float* ahead = b + kBlock * columns;
    const float* const end = ahead + kBlock * columns;
    for (Index column = 0, width = kVectors * kLanes; column < columns; column += width) {
      while (column + width > columns) width /= 2;
      for_each_tile<kVectors>({0, rows}, width, [&](auto tile, Index row) HWY_ATTR {
        next_a.advance();
        tile.add({a + row, 1, rows}, b + column, columns, block.size(), [&] {
          if (ahead < end) prefetch(std::exchange(ahead, ahead + kLine));
        });
        tile.add_to(sums + row * columns + column, columns);
      });
    }
  }

  void write(Range lines, const float* sums) const {
    auto* dweight = dweight_.data<float>();
    for (Index column = lines.begin * kLine; column < lines.end * kLine; column += kLanes) {
      for (Index row = 0; row < rows_; ++row) {
        const Whole lanes{row * columns_ + column};
        Vector total = lanes.load(sums);
        for (int thread = 1; thread < threads_; ++thread)
          total += lanes.load(sums + thread * dweight_.size);
        if (!widens_) {
          lanes.store(total, dweight);
          continue;
        }
        float totals[kLanes];
        Whole{0}.store(total, totals);
        for (Index i = 0; i < kLanes; ++i) dweight[(column + i) * rows_ + row] = totals[i];
      }
    }
  }

  const Context* context_;
  bool widens_;
  Tensor narrow_, wide_, dweight_;
  Index pixels_, rows_, columns_;
  int threads_;
};

Kernel one_by_one_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return OneByOneWeightGradient(o, context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(one_by_one, op::ConvBackwardWeights, one_by_one_backward_weights)

}  // namespace covey::cpu
#endif
