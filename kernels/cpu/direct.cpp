// Direct convolution, forward and back to its input. A step multiplies the windows of one box, for
// a chunk of their channels, by a band of the filters. Input values are broadcast and vectors run
// along the outputs, so few input channels waste no lanes.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/filters.hpp"
#include "kernels/cpu/frame.hpp"

namespace covey::cpu {
namespace {

class Direct {
 public:
  Direct(const Stencil& stencil, const Filters& filters, const Chain& x, const Chain& y,
         Context& context)
      : s_(stencil),
        filters_(filters),
        x_(x),
        y_(y),
        in_pairs_(multiplies_pairs(context, s_.from.channels, s_.to.channels)),
        chunks_({0, s_.from.channels},
                std::clamp<Index>(kMostTerms / std::max<Index>(1, taps()), 32, kWidest)),
        bands_({0, s_.to.channels}, kWidest),
        panels_(taps() * chunks_.width(), bands_.width(), floats_.panel),
        keeps_filters_(are_near() ||
                       (all_packed() <= kMostKept &&
                        s_.batch * s_.to.pixels() >= kManyPixels * context.threads())),
        boxes_(s_.batch, s_.to, s_.reach.period, box_pixels(),
               static_cast<int>(divide_up(context.threads(), bands_.count())), form_for(s_)),
        in_(s_.from, boxes_.samples(), boxes_.sides(), s_.reach,
            s_.from.channels < 8 ? s_.from.channels : pitch_for(chunks_.width())),
        out_(s_.to, boxes_.samples(), boxes_.sides(), {}, pitch_for(bands_.width())),
        threads_(
            static_cast<int>(std::min<Index>(context.threads(), boxes_.count() * bands_.count()))) {
    Triple periods = boxes_.sides();
    for (int axis = 0; axis < 3; ++axis) periods[axis] /= s_.reach.period[axis];
    windows_ = volume_of(periods);
    corners_ = in_.corners(periods, s_.reach.step);
    places_ = out_.corners(periods, s_.reach.period);
    for (std::int32_t& corner : corners_) corner /= fold();
    terms_ = {terms_of(chunks_.width()), terms_of(chunks_[chunks_.count() - 1].size())};
    context.reserve_rooms((in_pairs_ ? 2 : 1) * in_.size() + out_.size() +
                          (keeps_filters_ ? pieces() : 1) * panels_.size());
  }

  void operator()() const {
    y_.on_threads(threads_, [&](Worker& worker) {
      const Range items = Range{0, boxes_.count() * bands_.count()}.part(worker.thread, threads_);
      run({items.begin * chunks_.count(), items.end * chunks_.count()}, worker);
    });
  }

 private:
  /// A step's windows, filters and results are to fit the second-level cache beside the next's.
  static constexpr Index kWidest = 256, kMostTerms = 576, kMostNear = 100'000;
  /// Filters that do not are still packed only once, if they serve many pixels.
  static constexpr Index kMostKept = 1'000'000, kManyPixels = 2048;

  struct Step {
    Box box;
    Range outputs, inputs;
    bool loads, packs;
  };

  Index taps() const { return std::ssize(s_.taps); }
  Index pieces() const { return bands_.count() * chunks_.count(); }
  Index all_packed() const { return pieces() * panels_.size(); }
  bool are_near() const { return all_packed() <= kMostNear; }
  /// How many terms each float holds.
  int fold() const { return in_pairs_ ? 2 : 1; }

  /// Filters that come from further away need many pixels to pay for that. Otherwise a box
  /// should stay near the processor, but have more pixels than its border has.
  Index box_pixels() const {
    const Index period = volume_of(s_.reach.period);
    if (!are_near()) return 256 * std::min<Index>(period, 2);
    const Index floats = chunks_.width() * volume_of(s_.reach.step) / period + bands_.width();
    return std::max<Index>(48 * period, (taps() > 1 ? 32768 : 8192) / floats);
  }

  Offsets terms_of(Index inputs) const {
    Offsets terms;
    for (const Stencil::Tap& tap : s_.taps) {
      for (Index c = 0; c < inputs; c += fold())
        terms.push_back(static_cast<std::int32_t>((in_.distance_to(tap) + c) / fold()));
    }
    return terms;
  }

  Step step_of(Index i, Range mine) const {
    const Index band = i / chunks_.count() % bands_.count();
    return {boxes_[i / pieces()], bands_[band], chunks_[i % chunks_.count()],
            /*loads=*/chunks_.count() > 1 || band == 0 || i == mine.begin,
            /*packs=*/!keeps_filters_ || i < mine.begin + pieces()};
  }

  void run(Range mine, Worker& worker) const {
    Canvas canvas{worker.room()};
    float* const windows = canvas.values + (in_pairs_ ? in_.size() : 0);
    float* const results = windows + in_.size();
    for (Index i = mine.begin; i < mine.end; ++i) {
      const Step step = step_of(i, mine);
      worker.ahead.begin_step();
      if (i + 1 < mine.end) foresee(step_of(i + 1, mine), worker.ahead);
      float* packed = results + out_.size() + (keeps_filters_ ? i % pieces() : 0) * panels_.size();
      if (step.packs) pack(step, packed);
      if (step.loads) in_.fill(x_, step.box, step.inputs, canvas, worker);
      if (step.loads && in_pairs_) bf16_.pair_neighbours(canvas.values, windows, in_.size());
      multiply(step, windows, packed, results, worker.ahead);
      if (is_last(step)) out_.drain(y_, step.box, step.outputs, results, worker);
    }
  }

  bool is_last(const Step& step) const { return step.inputs.end == s_.from.channels; }

  void foresee(const Step& step, Lookahead& ahead) const {
    for (Index i = 0; step.packs && i < taps(); ++i)
      filters_.foresee(s_.taps[i].number, step.inputs, step.outputs, ahead);
    if (step.loads) in_.foresee(x_, step.box, step.inputs, ahead);
    if (is_last(step)) out_.foresee(y_, step.box, step.outputs, ahead);
  }

  void pack(const Step& step, float* packed) const {
    const auto [first, end] = step.outputs;
    for (Index column = first; column < end; column += panels_.width) {
      const Rows panel{packed + panels_.at(0, column - first), panels_.width};
      for (Index i = 0; i < taps(); ++i) {
        filters_.copy(s_.taps[i].number, step.inputs, {column, std::min(end, column + panel.pitch)},
                      panel.from(i * step.inputs.size()));
      }
      if (in_pairs_) bf16_.pair_rows(panel, {taps() * step.inputs.size(), panel.pitch});
    }
  }

  void multiply(const Step& step, const float* windows, const float* packed, float* results,
                Lookahead& ahead) const {
    const Index each = step.inputs.size() / fold();
    for (const auto& [place, some] : s_.phases) {
      if (some.size() == 0 && step.inputs.begin > 0) continue;
      const Product product{.a = windows,
                            .rows = corners_.data(),
                            .terms = terms_[is_last(step) ? 1 : 0].data() + some.begin * each,
                            .b = ConstRows{packed, panels_.width}.from(some.begin * each),
                            .panel_step = panels_.terms * panels_.width,
                            .c = results + out_.distance(place),
                            .places = places_.data(),
                            .height = step.box.samples.size() * windows_,
                            .depth = some.size() * each,
                            .width = step.outputs.size(),
                            .adds = step.inputs.begin > 0,
                            .twins = twins_of(step.inputs.size(), Product::Twins::terms)};
      (in_pairs_ ? bf16_.multiply_pairs : floats_.multiply)(product, ahead);
    }
  }

  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  Stencil s_;
  Filters filters_;
  Chain x_, y_;
  bool in_pairs_;
  Pieces chunks_, bands_;
  Panels panels_;
  bool keeps_filters_;  ///< so that a thread packs them only once
  Boxes boxes_;
  Frame in_, out_;
  int threads_;
  Index windows_ = 0;  ///< of each phase, in each sample of a box
  Offsets corners_, places_;
  std::array<Offsets, 2> terms_;  ///< of a full chunk, and of the last
};

}  // namespace

Kernel directly(const op::Conv& o, Context& context) {
  const op::Sliding& s = o.shape;
  return Direct(Stencil::forward(s), Filters::forward(s, o.weight), {s.batch, s.in, o.x, context},
                {s.batch, s.out, o.y, context}, context);
}

Kernel directly(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  return Direct(Stencil::backward(s), Filters::backward(s, o.weight),
                {s.batch, s.out, o.dy, context}, {s.batch, s.in, o.dx, context}, context);
}

}  // namespace covey::cpu
