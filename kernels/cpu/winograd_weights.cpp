// The weights' gradient by Winograd's method. That of the transformed filters is, point by point,
// the product of the transformed output gradients and patches. Each thread sums it over its tiles;
// then it is transformed back.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd_weights.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"
#include "kernels/cpu/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// What one thread works with. Its `sums` have a row for each slice of each filter.
struct Matrices {
  Points sums, patches, gradients;
  Lookahead next_x{nullptr, 0}, next_dy{nullptr, 0};

  HWY_NOINLINE void multiply(const op::Sliding& s, const TileBlock& block, Index point) {
    const Index slices = s.window.kernel.depth, inputs = s.in.channels, terms = block.rows();
    const Strided a{gradients.values + point * gradients.point, 1, gradients.row};
    const Index b_step = patches.row, c_row = slices * sums.row;
    for (Index slice = 0; slice < slices; ++slice) {
      const float* b = patches.values + point * patches.point + slice * block.tiles.size() * b_step;
      float* c = sums.values + point * sums.point + slice * sums.row;
      for (Index column = 0; column < inputs; column += kPanel) {
        for_each_tile({0, s.out.channels}, inputs - column, [&](auto tile, Index row) HWY_ATTR {
          next_x.advance();
          next_dy.advance();
          tile.add({a.first + row, 1, a.step}, b + column, b_step, terms);
          tile.add_to(c + row * c_row + column, c_row);
        });
      }
    }
  }
};

template <class M>
class WinogradWeightGradient {
 public:
  WinogradWeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : o_(o),
        context_(&context),
        tiling_(o.shape.batch, o.shape.out, M::kTile),
        blocking_(tiling_, o.shape.out.depth,
                  std::clamp<Index>(std::min(inputs(), outputs()), 32, 64)),
        threads_(static_cast<int>(
            std::min<Index>(context.threads(), divide_up(blocking_.count(), blocking_.tiles)))),
        matrices_{{M::kPoints, outputs() * slices(), inputs()},
                  {M::kPoints, blocking_.most_rows(slices()), inputs()},
                  {M::kPoints, blocking_.most_rows(), outputs()}},
        black_(std::max(inputs(), outputs())) {
    context.reserve(threads_ * thread_size() * sizeof(float));
  }

  void operator()() const {
    context_->parallel(blocking_.count(), threads_,
                       [&](Range part, int thread) { add_up(part, thread); });
    context_->parallel(outputs() * slices(), context_->threads_for(threads_ * matrices_.sums.size),
                       [&](Range rows, int /*thread*/) { write(rows); });
    if (o_.dbias) write_bias();
  }

 private:
  Index inputs() const { return o_.shape.in.channels; }
  Index outputs() const { return o_.shape.out.channels; }
  Index slices() const { return o_.shape.window.kernel.depth; }
  Index bias_size() const { return round_up(outputs(), kLine); }
  /// A thread has its sums for the weights, those for the bias, and the points of one block.
  Index thread_size() const {
    return matrices_.sums.size + bias_size() + matrices_.patches.size + matrices_.gradients.size;
  }

  void add_up(Range part, int thread) const {
    Matrices m = matrices_;
    m.sums.values = context_->workspace<float>() + thread * thread_size();
    float* bias = m.sums.values + m.sums.size;
    m.patches.values = bias + bias_size();
    m.gradients.values = m.patches.values + m.patches.size;
    std::fill(m.sums.values, m.patches.values, 0.0F);

    const Rectangles x{o_.x.data<float>(), o_.shape.in, o_.shape.window.padding, black_.data()};
    const Rectangles dy{o_.dy.data<float>(), o_.shape.out, {}, black_.data()};
    if (o_.shape.is_planar()) {
      m.next_x = {x.images, o_.x.size};
      m.next_dy = {dy.images, o_.dy.size};
    }
    const Index calls = M::kPoints * divide_up(inputs(), kPanel) * divide_up(outputs(), 6);
    while (part.size() > 0) {
      const TileBlock block = blocking_.first_in(part);
      part.begin += block.tiles.size();
      to_points<typename M::PatchToPoints>(x, tiling_, reach_of(block, slices()), m.patches);
      to_points<typename M::TileToPoints>(dy, tiling_, block, m.gradients);
      const Range next{block.tiles.end, block.tiles.end + blocking_.tiles};
      m.next_x.aim(tiling_.stretch(next, o_.x.size), calls);
      m.next_dy.aim(tiling_.stretch(next, o_.dy.size), calls);
      for (Index point = 0; point < M::kPoints; ++point) m.multiply(o_.shape, block, point);
      if (o_.dbias) add_bias(block.rows(), m.gradients, bias);
    }
  }

  void add_bias(Index tiles, const Points& gradients, float* bias) const {
    const float* totals = gradients.values + M::kUnit * gradients.point;
    sweep({0, outputs()}, [&](auto lanes) HWY_ATTR {
      Vector sum = zeros();
      for (Index t = 0; t < tiles; ++t) sum += lanes.load(totals + t * gradients.row);
      lanes.store(lanes.load(bias) + sum, bias);
    });
  }

  void write(Range rows) const {
    const Index stride = thread_size();
    for (Index row = rows.begin; row < rows.end; ++row) {
      float* to = o_.dweight.data<float>() + row * M::kTaps.area() * inputs();
      const float* sums = context_->workspace<float>() + row * matrices_.sums.row;
      for (Index c = 0; c < inputs(); c += kLanes) {
        Vector totals[M::kPoints];
        for (Index point = 0; point < M::kPoints; ++point) {
          totals[point] = zeros();
          for (int thread = 0; thread < threads_; ++thread)
            totals[point] += Whole{c}.load(sums + thread * stride + point * matrices_.sums.point);
        }
        const Partial lanes{c, std::min(kLanes, inputs() - c)};
        M::PointsToFilter::apply([&](int i, int j) HWY_ATTR { return totals[M::kRow * i + j]; },
                                 [&](int i, int j, Vector value) HWY_ATTR {
                                   lanes.store(value, to + (M::kTaps.width * i + j) * inputs());
                                 });
      }
    }
  }

  void write_bias() const {
    const float* sums = context_->workspace<float>() + matrices_.sums.size;
    sweep({0, outputs()}, [&](auto lanes) HWY_ATTR {
      Vector total = zeros();
      for (int thread = 0; thread < threads_; ++thread)
        total += lanes.load(sums + thread * thread_size());
      lanes.store(total, o_.dbias.data<float>());
    });
  }

  op::ConvBackwardWeights o_;
  const Context* context_;
  Tiling tiling_;
  Blocking blocking_;
  int threads_;
  Matrices matrices_;
  std::vector<float> black_;
};

Kernel winograd_backward_weights(const op::ConvBackwardWeights& o, Context& context) {
  return with_method(o.shape.window.kernel,
                     [&]<class M>(M) { return WinogradWeightGradient<M>(o, context); });
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(by_winograd, op::ConvBackwardWeights, winograd_backward_weights)

}  // namespace covey::cpu
#endif
