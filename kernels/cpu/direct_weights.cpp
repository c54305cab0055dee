// The weights' gradient as a product with a term for each output pixel. The sums for a band of the
// filters and a chunk of their channels stay in the cache while all the boxes go by.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/frame.hpp"
#include "kernels/cpu/weight_split.hpp"

namespace covey::cpu {
namespace {

class DirectWeights {
 public:
  DirectWeights(const op::ConvBackwardWeights& o, Context& context)
      : s_(Stencil::forward(o.shape)),
        window_(o.shape.window.kernel.volume()),
        x_(o.shape.batch, o.shape.in, o.x, context),
        dy_(o.shape.batch, o.shape.out, o.dy, context),
        has_bias_(o.dbias),
        split_(o, context),
        in_pairs_(multiplies_pairs(context, s_.from.channels, s_.to.channels)),
        along_inputs_(o.shape.is_pointwise() &&
                      s_.from.channels >= std::min<Index>(s_.to.channels, 128)),
        band_(Pieces({0, split_.most_filters()}, kWidestBand).width()),
        chunks_({0, s_.from.channels},
                std::clamp<Index>(kMostSums / band_ / std::max<Index>(1, taps()), kLine, 512)),
        boxes_(s_.batch, s_.to, {1, 1, fold()}, box_pixels(), split_.parts(), form_for(s_)),
        in_(s_.from, boxes_.samples(), boxes_.sides(), s_.reach,
            s_.from.channels < 8 && !along_inputs_ ? s_.from.channels : pitch_for(chunks_.width())),
        out_(s_.to, boxes_.samples(), boxes_.sides(), {}, pitch_for(band_)),
        in_place_(can_sum_in_place()),
        sums_pitch_(in_place_ ? s_.from.channels
                              : pitch_for(along_inputs_ ? chunks_.width() : band_)) {
    Triple counts = boxes_.sides(), step = along_inputs_ ? Triple{1, 1, 1} : s_.reach.step;
    counts[2] /= fold();
    step[2] *= fold();
    terms_ = left().corners(counts, step);
    rows_ = {rows_of(chunks_.width()), rows_of(chunks_[chunks_.count() - 1].size())};
    places_ = multiples(sums_pitch_, along_inputs_ ? band_ : std::ssize(rows_[0]));
    split_.settle(boxes_.count());
    context.reserve_rooms(fold() * (in_.size() + out_.size()) + sums_size() + kLine);
  }

  void operator()() const {
    split_.run([&](const WeightSplit::Share& share, Worker& worker) { run(share, worker); });
  }

 private:
  static constexpr Index kWidestBand = 256, kMostSums = 100'000;

  struct Step {
    Range outputs, inputs;
    Box box;
    bool is_first, is_last;
  };

  Index taps() const { return std::ssize(s_.taps); }
  /// How many terms each float holds. Those are neighbours in a row.
  Index fold() const { return in_pairs_ ? 2 : 1; }
  /// The frame whose values are broadcast, and that along whose channels the vectors run.
  const Frame& left() const { return along_inputs_ ? out_ : in_; }
  const Frame& right() const { return along_inputs_ ? in_ : out_; }
  Index sums_size() const { return in_place_ ? 0 : std::ssize(rows_[0]) * sums_pitch_; }

  /// Sums that are hardly added to can do without the cache, if the weights are whole tiles.
  bool can_sum_in_place() const {
    return along_inputs_ && boxes_.count() <= 2 * split_.parts() && s_.from.channels % kLine == 0 &&
           s_.to.channels % band_ == 0 && split_.most_filters() % band_ == 0;
  }

  /// A panel of the right factor should stay in the first-level cache for all the rows.
  Index box_pixels() const {
    return fold() * std::max<Index>(100, (taps() > 1 ? 16384 : 8192) /
                                             (chunks_.width() * volume_of(s_.reach.step) + band_));
  }

  Offsets rows_of(Index inputs) const {
    if (along_inputs_) return multiples(1, band_);
    Offsets rows;
    for (const Stencil::Tap& tap : s_.taps) {
      for (Index c = 0; c < inputs; ++c)
        rows.push_back(static_cast<std::int32_t>(in_.distance_to(tap) + c));
    }
    rows.resize(rows.size() + kMostTileRows);
    return rows;
  }

  Step step_of(Index i, const WeightSplit::Share& share) const {
    const Index piece = i / share.boxes.size(), box = i % share.boxes.size();
    const Index first = share.filters.begin + piece / chunks_.count() * band_;
    return {{first, std::min(share.filters.end, first + band_)},
            chunks_[piece % chunks_.count()],
            boxes_[share.boxes.begin + box],
            box == 0,
            box + 1 == share.boxes.size()};
  }

  void run(const WeightSplit::Share& share, Worker& worker) const {
    float* const sums = worker.room();
    Canvas x{sums + sums_size()}, dy{x.values + in_.size()};
    const Index size = window_ * s_.from.channels;
    if (taps() < window_)
      std::fill_n(share.dweight + share.filters.begin * size, share.filters.size() * size, 0.0F);
    const Index steps =
        divide_up(share.filters.size(), band_) * chunks_.count() * share.boxes.size();
    for (Index i = 0; i < steps; ++i) {
      const Step step = step_of(i, share);
      worker.ahead.begin_step();
      if (step.is_last && !in_place_) foresee_weights(step, share.dweight, worker.ahead);
      if (i + 1 < steps) foresee(step_of(i + 1, share), share.dweight, worker.ahead);
      in_.fill(x_, step.box, step.inputs, x, worker);
      out_.fill(dy_, step.box, step.outputs, dy, worker);
      if (has_bias_ && step.inputs.begin == 0)
        out_.drain(split_.bias(), step.box, step.outputs, dy.values, worker);
      multiply(step, x.values, dy.values,
               in_place_ ? weights_of(step, s_.taps[0], share.dweight).first : sums, worker.ahead);
      if (step.is_last && !in_place_) write(step, {sums, sums_pitch_}, share.dweight);
    }
  }

  void foresee(const Step& step, float* dweight, Lookahead& ahead) const {
    in_.foresee(x_, step.box, step.inputs, ahead);
    out_.foresee(dy_, step.box, step.outputs, ahead);
    if (step.is_first && in_place_) foresee_weights(step, dweight, ahead);
  }

  /// With a row for each filter.
  Rows weights_of(const Step& step, const Stencil::Tap& tap, float* dweight) const {
    return Rows{dweight, window_ * s_.from.channels}.from(
        step.outputs.begin, tap.number * s_.from.channels + step.inputs.begin);
  }

  void foresee_weights(const Step& step, float* dweight, Lookahead& ahead) const {
    constexpr Index kBytes = sizeof(float);
    for (const Stencil::Tap& tap : s_.taps) {
      const Rows rows = weights_of(step, tap, dweight);
      ahead.add(rows.first, step.outputs.size(), step.inputs.size() * kBytes, rows.pitch * kBytes);
    }
  }

  void multiply(const Step& step, const float* x, float* dy, float* sums, Lookahead& ahead) const {
    const Index pixels = step.box.samples.size() * volume_of(boxes_.sides());
    const Index inputs = step.inputs.size(), outputs = step.outputs.size();
    Product p{
        .a = along_inputs_ ? dy : x,
        .rows = rows_[inputs < chunks_.width() ? 1 : 0].data(),
        .terms = terms_.data(),
        .b = {along_inputs_ ? x : dy, right().pitch()},
        .c = sums,
        .places = places_.data(),
        .height = along_inputs_ ? outputs : taps() * inputs,
        .depth = pixels / fold(),
        .width = along_inputs_ ? inputs : outputs,
        .adds = !step.is_first,
        .twins = along_inputs_ ? Product::Twins::rows : twins_of(inputs, Product::Twins::rows)};
    if (!in_pairs_) return floats_.multiply(p, ahead);

    float* const a = dy + out_.size();
    const Rows b{a + left().size(), p.b.pitch};
    const Index partner = left().pitch() * (along_inputs_ ? 1 : s_.reach.step[2]);
    bf16_.pair({p.a}, partner, {a}, {1, left().size() - partner});
    bf16_.pair({p.b.first, 2 * b.pitch}, b.pitch, b, {p.depth, p.width});
    p.a = a;
    p.b = b;
    bf16_.multiply_pairs(p, ahead);
  }

  void write(const Step& step, ConstRows sums, float* dweight) const {
    const Index inputs = step.inputs.size(), outputs = step.outputs.size();
    for (Index i = 0; i < taps(); ++i) {
      const Rows to = weights_of(step, s_.taps[i], dweight);
      if (along_inputs_) return floats_.copy(sums, to, {outputs, inputs});
      floats_.transpose(sums.from(i * inputs), to, {inputs, outputs});
    }
  }

  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  Stencil s_;
  Index window_;
  Chain x_, dy_;
  bool has_bias_;
  WeightSplit split_;
  bool in_pairs_;
  /// Vectors run along the filters, unless a pointwise layer has enough inputs to fill them. Its
  /// sums then lie as the weights do.
  bool along_inputs_;
  Index band_;  ///< of filters
  Pieces chunks_;
  Boxes boxes_;
  Frame in_, out_;
  bool in_place_;
  Index sums_pitch_;
  Offsets terms_, places_;
  std::array<Offsets, 2> rows_;  ///< of a full chunk, and of a shorter last one
};

}  // namespace

Kernel directly(const op::ConvBackwardWeights& o, Context& context) {
  return DirectWeights(o, context);
}

}  // namespace covey::cpu
