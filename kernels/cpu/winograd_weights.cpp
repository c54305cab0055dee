// The weights' gradient by Winograd's method. That of the transformed filters is, point by point,
// the product of the transformed output gradients and patches. Each thread sums it over its tiles,
// for a band of the filters; then it is transformed back.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd_weights.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/band_split.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"
#include "kernels/cpu/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// What one thread works with. Its `sums` have a row for each slice of each filter.
struct Matrices {
  Points sums, patches, gradients;
  Index filters = 0;  ///< in its band
  bool is_first_block = true;
  Lookahead next_x{nullptr, 0}, next_dy{nullptr, 0};

  HWY_NOINLINE void multiply(const op::Sliding& s, const TileBlock& block, Index point) {
    const Index slices = s.window.kernel.depth, inputs = s.in.channels, terms = block.rows();
    const Strided a{gradients.values + point * gradients.point, 1, gradients.row};
    const Index b_step = patches.row, c_row = slices * sums.row;
    for (Index slice = 0; slice < slices; ++slice) {
      const float* b = patches.values + point * patches.point + slice * block.tiles.size() * b_step;
      float* c = sums.values + point * sums.point + slice * sums.row;
      for (Index column = 0; column < inputs; column += kPanel) {
        for_each_tile({0, filters}, inputs - column, [&](auto tile, Index row) HWY_ATTR {
          next_x.advance();
          next_dy.advance();
          tile.add({a.first + row, 1, a.step}, b + column, b_step, terms);
          if (!is_first_block) tile.add_from(c + row * c_row + column, c_row);
          tile.store(c + row * c_row + column, c_row);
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
        band_(band_width(M::kPoints, slices() * inputs(), outputs())),
        split_(context.threads(), divide_up(outputs(), band_),
               divide_up(blocking_.count(), blocking_.tiles)),
        matrices_{{M::kPoints, band_ * slices(), inputs()},
                  {M::kPoints, blocking_.most_rows(slices()), inputs()},
                  {M::kPoints, blocking_.most_rows(), band_}},
        black_(std::max(inputs(), outputs())) {
    context.reserve(split_.threads() * thread_size() * sizeof(float));
  }

  void operator()() const {
    split_.run(
        *context_,
        [&](Index band, int part, int thread) {
          add_up(filters_of(band), Range{0, blocking_.count()}.part(part, split_.parts),
                 workspace_of(thread));
        },
        [&](Index band, int part, int first_thread) {
          write(filters_of(band), part, workspace_of(first_thread));
          if (o_.dbias && part == 0) write_bias(filters_of(band), workspace_of(first_thread));
        });
  }

 private:
  Index inputs() const { return o_.shape.in.channels; }
  Index outputs() const { return o_.shape.out.channels; }
  Index slices() const { return o_.shape.window.kernel.depth; }
  Range filters_of(Index band) const {
    return {band * band_, std::min(outputs(), (band + 1) * band_)};
  }
  Index bias_size() const { return round_up(band_, kLine); }
  /// A thread has its sums for the weights, those for the bias, and the points of one block.
  Index thread_size() const {
    return matrices_.sums.size + bias_size() + matrices_.patches.size + matrices_.gradients.size;
  }
  float* workspace_of(int thread) const {
    return context_->workspace<float>() + thread * thread_size();
  }

  void add_up(Range filters, Range part, float* workspace) const {
    Matrices m = matrices_;
    m.filters = filters.size();
    m.sums.values = workspace;
    float* bias = m.sums.values + m.sums.size;
    m.patches.values = bias + bias_size();
    m.gradients.values = m.patches.values + m.patches.size;
    std::fill(bias, m.patches.values, 0.0F);

    const Rectangles x{o_.x.data<float>(), o_.shape.in, o_.shape.window.padding, black_.data()};
    const Rectangles dy{
        o_.dy.data<float>() + filters.begin, o_.shape.out, {}, black_.data(), filters.size()};
    if (o_.shape.is_planar()) m.next_x = {x.images, o_.x.size};
    if (o_.shape.is_planar() && split_.bands == 1) m.next_dy = {dy.images, o_.dy.size};
    const Index calls = M::kPoints * divide_up(inputs(), kPanel) * divide_up(filters.size(), 6);
    for (; part.size() > 0; m.is_first_block = false) {
      const TileBlock block = blocking_.first_in(part);
      part.begin += block.tiles.size();
      to_points<typename M::PatchToPoints>(x, tiling_, reach_of(block, slices()), m.patches);
      to_points<typename M::TileToPoints>(dy, tiling_, block, m.gradients);
      const Range next{block.tiles.end, block.tiles.end + blocking_.tiles};
      m.next_x.aim(tiling_.stretch(next, o_.x.size), calls);
      m.next_dy.aim(tiling_.stretch(next, o_.dy.size), calls);
      for (Index point = 0; point < M::kPoints; ++point) m.multiply(o_.shape, block, point);
      if (o_.dbias) add_bias(block.rows(), m, bias);
    }
  }

  void add_bias(Index tiles, const Matrices& m, float* bias) const {
    const Points& gradients = m.gradients;
    const float* totals = gradients.values + M::kUnit * gradients.point;
    sweep({0, m.filters}, [&](auto lanes) HWY_ATTR {
      Vector sum = zeros();
      for (Index t = 0; t < tiles; ++t) sum += lanes.load(totals + t * gradients.row);
      lanes.store(lanes.load(bias) + sum, bias);
    });
  }

  /// Adds up the parts' sums, for this part's share of the band.
  void write(Range filters, int part, const float* workspace) const {
    const Index stride = thread_size();
    const Range rows = Range{0, filters.size() * slices()}.part(part, split_.parts);
    for (Index row = rows.begin; row < rows.end; ++row) {
      float* to =
          o_.dweight.data<float>() + (filters.begin * slices() + row) * M::kTaps.area() * inputs();
      const float* sums = workspace + row * matrices_.sums.row;
      for (Index c = 0; c < inputs(); c += kLanes) {
        Vector totals[M::kPoints];
        for (Index point = 0; point < M::kPoints; ++point) {
          totals[point] = zeros();
          for (int thread = 0; thread < split_.parts; ++thread)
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

  void write_bias(Range filters, const float* workspace) const {
    const float* sums = workspace + matrices_.sums.size;
    sweep({0, filters.size()}, [&](auto lanes) HWY_ATTR {
      Vector total = zeros();
      for (int thread = 0; thread < split_.parts; ++thread)
        total += lanes.load(sums + thread * thread_size());
      lanes.store(total, o_.dbias.data<float>() + filters.begin);
    });
  }

  op::ConvBackwardWeights o_;
  const Context* context_;
  Tiling tiling_;
  Blocking blocking_;
  Index band_;  ///< of filters
  BandSplit split_;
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
