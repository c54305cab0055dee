// The weights' gradient by Winograd's method. That of the transformed filters is, point by point,
// the product of the transformed output gradients and patches. A step takes it for a chunk of the
// inputs and a band of the filters, over one box.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/weight_split.hpp"
#include "kernels/cpu/winograd_method.hpp"

namespace covey::cpu {
namespace {

class WinogradWeights {
 public:
  WinogradWeights(const op::ConvBackwardWeights& o, Context& context)
      : s_(o.shape),
        method_(*winograd_method(s_.window.kernel)),
        x_(s_.batch, s_.in, o.x, context),
        dy_(s_.batch, s_.out, o.dy, context),
        has_bias_(o.dbias),
        split_(o, context),
        in_pairs_(method_.bears_bf16() &&
                  multiplies_pairs(context, s_.in.channels, s_.out.channels)),
        keeps_sums_(all_points() <= kMostKept),
        chunks_({0, s_.in.channels}, kWidest),
        band_(Pieces({0, split_.most_filters()}, keeps_sums_ ? kWidest : kWidest / 2).width()),
        boxes_(boxes_of_tiles(method_, s_.batch, s_.out, slices(), tiles_wanted(), split_.parts())),
        in_(method_, s_.in, boxes_, chunks_.width(), slices(), s_.window.padding),
        out_(method_, s_.out, boxes_, band_),
        patches_(method_, in_.rows(boxes_.samples()) + fold() - 1, chunks_.width()),
        gradients_(method_, out_.rows(boxes_.samples()) + fold() - 1, band_),
        sums_(method_, band_, chunks_.width()),
        rows_(multiples(1, band_)),
        terms_(multiples(gradients_.pitch, out_.rows(boxes_.samples()))),
        places_(multiples(sums_.pitch, band_)) {
    split_.settle(boxes_.count());
    context.reserve_rooms(
        in_.frame_size() + out_.frame_size() + 2 * patches_.size + most_bands() * gradients_.size +
        (keeps_sums_ ? chunks_.count() * most_bands() * slices() : 1) * sums_.size);
  }

  void operator()() const {
    split_.run([&](const WeightSplit::Share& share, Worker& worker) { run(share, worker); });
  }

 private:
  /// In floats: what fits the second-level cache beside a few tiles, and what a thread may keep.
  static constexpr Index kMostNear = 150'000, kMostKept = 700'000;
  static constexpr Index kWidest = 64;

  struct Step {
    Box box;
    Index band, piece;
    Range inputs, outputs;
    bool is_first, is_last;  ///< of the boxes
  };

  Index slices() const { return s_.window.kernel.depth; }
  /// How many terms each float holds. Those are neighbouring tiles.
  Index fold() const { return in_pairs_ ? 2 : 1; }
  Index most_bands() const { return divide_up(split_.most_filters(), band_); }

  /// The floats that a thread's sums take, before they are transformed back.
  Index all_points() const {
    return method_.points() * slices() * s_.in.channels * split_.most_filters();
  }

  /// A few stay in the second-level cache with sums that do. Other sums need many tiles to pay for
  /// coming and going, and a volume for the slices around it.
  Index tiles_wanted() const {
    return all_points() <= kMostNear && slices() == 1 ? 24 * fold() : 80;
  }

  Step step_of(Index i, const WeightSplit::Share& share) const {
    const Index bands = divide_up(share.filters.size(), band_), pieces = chunks_.count() * bands;
    const Index box = i / pieces, first = share.filters.begin + i % bands * band_;
    return {boxes_[share.boxes.begin + box],
            i % bands,
            i % pieces,
            chunks_[i % pieces / bands],
            {first, std::min(share.filters.end, first + band_)},
            box == 0,
            box + 1 == share.boxes.size()};
  }

  void run(const WeightSplit::Share& share, Worker& worker) const {
    Canvas x{worker.room()}, dy{x.values + in_.frame_size()};
    float* const patches = dy.values + out_.frame_size();
    float* const all_gradients = patches + 2 * patches_.size;
    float* const all_sums = all_gradients + most_bands() * gradients_.size;
    const Index steps =
        share.boxes.size() * chunks_.count() * divide_up(share.filters.size(), band_);
    for (Index i = 0; i < steps; ++i) {
      const Step step = step_of(i, share);
      worker.ahead.begin_step();
      if (i + 1 < steps) foresee(step_of(i + 1, share), share.dweight, worker.ahead);
      float* const gradients = all_gradients + step.band * gradients_.size;
      if (step.band == 0) take_patches(step, x, patches, worker);
      if (step.inputs.begin == 0) take_gradients(step, dy, gradients, worker);
      for (Index slice = 0; slice < slices(); ++slice) {
        float* sums = all_sums + (keeps_sums_ ? step.piece * slices() + slice : 0) * sums_.size;
        multiply(step, slice, gradients, patches, sums, worker.ahead);
        if (step.is_last || !keeps_sums_) write(step, slice, sums, share.dweight);
      }
    }
  }

  void foresee(const Step& step, float* dweight, Lookahead& ahead) const {
    constexpr Index kBytes = sizeof(float);
    if (step.band == 0) in_.foresee(x_, step.box, step.inputs, ahead);
    if (step.inputs.begin == 0) out_.foresee(dy_, step.box, step.outputs, ahead);
    if (keeps_sums_) return;
    ahead.add(weights_of(step, step.outputs.begin, 0, dweight).first,
              step.outputs.size() * s_.window.kernel.volume(), step.inputs.size() * kBytes,
              s_.in.channels * kBytes);
  }

  /// Pairs the rows of each point from `first` on, with zeros for a last one that has no partner.
  void pair(const Points& layout, float* points, Index first, Size size, float* to) const {
    for (Index point = 0; point < method_.points(); ++point) {
      const Rows rows = Rows{points + point * layout.step, layout.pitch};
      std::fill_n(rows.from(size.rows).first, layout.pitch, 0.0F);
      bf16_.pair({rows.from(first).first, 2 * rows.pitch}, rows.pitch,
                 {to + point * layout.step, rows.pitch},
                 {divide_up(size.rows - first, 2), size.width});
    }
  }

  /// A slice may begin at an odd row, for which the patches are paired a second time.
  void take_patches(const Step& step, Canvas& canvas, float* patches, Worker& worker) const {
    in_.to_points(x_, step.box, step.inputs, canvas, patches_, patches, worker);
    if (!in_pairs_) return;
    const Size size{in_.rows(step.box.samples.size()), step.inputs.size()};
    if (slices() > 1 && in_.tiles_in_plane() % 2 == 1)
      pair(patches_, patches, 1, size, patches + patches_.size);
    pair(patches_, patches, 0, size, patches);
  }

  void take_gradients(const Step& step, Canvas& canvas, float* gradients, Worker& worker) const {
    out_.to_points(dy_, step.box, step.outputs, canvas, gradients_, gradients, worker,
                   has_bias_ ? &split_.bias() : nullptr);
    if (in_pairs_)
      pair(gradients_, gradients, 0, {out_.rows(step.box.samples.size()), step.outputs.size()},
           gradients);
  }

  void multiply(const Step& step, Index slice, const float* gradients, const float* patches,
                float* sums, Lookahead& ahead) const {
    const Index first = slice * in_.tiles_in_plane();
    Product p{.a = gradients,
              .rows = rows_.data(),
              .terms = terms_.data(),
              .b = ConstRows{patches + first % fold() * patches_.size, patches_.pitch}.from(first /
                                                                                            fold()),
              .c = sums,
              .places = places_.data(),
              .height = step.outputs.size(),
              .depth = divide_up(out_.rows(step.box.samples.size()), fold()),
              .width = step.inputs.size(),
              .adds = keeps_sums_ && !step.is_first,
              .twins = Product::Twins::rows};
    for (Index point = 0; point < method_.points(); ++point) {
      (in_pairs_ ? bf16_.multiply_pairs : floats_.multiply)(p, ahead);
      p.a += gradients_.step;
      p.b.first += patches_.step;
      p.c += sums_.step;
    }
  }

  /// With a row for each tap.
  Rows weights_of(const Step& step, Index filter, Index slice, float* dweight) const {
    return Rows{dweight, s_.in.channels}.from((filter * slices() + slice) * method_.taps.area(),
                                              step.inputs.begin);
  }

  void write(const Step& step, Index slice, float* sums, float* dweight) const {
    constexpr Index kMostTaps = 25;
    alignas(64) float taps[kMostTaps * kWidest];
    const auto deliver = keeps_sums_ || step.is_first ? floats_.copy : floats_.add;
    for (Index i = 0; i < step.outputs.size(); ++i) {
      method_.points_to_filter(sums_.from(sums, i), {taps, method_.taps.width * kWidest, kWidest},
                               {1, step.inputs.size()});
      deliver({taps, kWidest}, weights_of(step, step.outputs.begin + i, slice, dweight),
              {method_.taps.area(), step.inputs.size()});
    }
  }

  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  op::Sliding s_;
  Method method_;
  Chain x_, dy_;
  bool has_bias_;
  WeightSplit split_;
  bool in_pairs_;
  bool keeps_sums_;  ///< so that a thread transforms them back only once
  Pieces chunks_;
  Index band_;  ///< of filters
  Boxes boxes_;
  Tiler in_, out_;
  Points patches_, gradients_, sums_;
  Offsets rows_, terms_, places_;
};

}  // namespace

Kernel by_winograd(const op::ConvBackwardWeights& o, Context& context) {
  return WinogradWeights(o, context);
}

}  // namespace covey::cpu
