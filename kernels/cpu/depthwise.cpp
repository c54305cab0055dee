// Convolutions with one filter for each channel, along which the vectors run. An average pool is
// one whose weights are all the same.
#include "kernels/cpu/channel_walk.hpp"
#include "kernels/cpu/convolution.hpp"

namespace covey::cpu {
namespace {

using Step = ChannelWalk::Step;

/// Gathers the taps of `from` into `to`, forward or back to the input. Going back, it may also sum
/// the products of those taps with `x`, which are the weights' gradient.
struct Gathering {
  Stencil stencil;
  Index window;   ///< the taps of a filter
  Tensor weight;  ///< without which it takes their mean
  Chain from;
  std::optional<Chain> to, x;
  Tensor dweight;
};

class Depthwise {
 public:
  Depthwise(const Gathering& g, Context& context)
      : g_(g),
        walk_(g.stencil, context),
        taps_(std::ssize(g.stencil.taps)),
        pitch_(pitch_for(g.stencil.to.channels)),
        context_(&context) {
    for (Index i = 0; g.x && i < std::ssize(g.stencil.phases); ++i) {
      const Range taps = g.stencil.phases[i].taps;
      Offsets& rows = places_.emplace_back(taps.size() + kMostTileRows,
                                           static_cast<std::int32_t>(taps_ * pitch_));
      for (Index k = 0; k < taps.size(); ++k)
        rows[k] = static_cast<std::int32_t>((taps.begin + k) * pitch_);
    }
    context.reserve_rooms(sums_size() + taps_ * pitch_ + walk_.in.size() + 2 * walk_.out.size());
  }

  void operator()() const {
    (g_.to ? *g_.to : g_.from).on_threads(walk_.threads, [&](Worker& worker) { run(worker); });
    if (g_.x) write_weights();
  }

 private:
  /// Both the weights and their sums have a row of all channels for each of the stencil's taps.
  Index sums_size() const { return g_.x ? (taps_ + 1) * pitch_ : 0; }
  Index channels() const { return g_.stencil.to.channels; }

  void run(Worker& worker) const {
    float* const sums = worker.room();
    const Rows weights{std::fill_n(sums, sums_size(), 0.0F), pitch_};
    Canvas from{weights.from(taps_).first}, x{from.values + walk_.in.size()};
    float* const results = x.values + walk_.out.size();
    if (g_.to) lay_out(weights);
    const auto foresee = [&](const Step& step) {
      walk_.in.foresee(g_.from, step.box, step.channels, worker.ahead);
      if (g_.to) walk_.out.foresee(*g_.to, step.box, step.channels, worker.ahead);
      if (g_.x)
        walk_.out.foresee(*g_.x, step.box, step.channels, worker.ahead, g_.to ? &*g_.to : nullptr);
    };
    walk_.for_each_step(worker, foresee, [&](const Step& step) {
      walk_.in.fill(g_.from, step.box, step.channels, from, worker);
      if (g_.to) gather(step, from.values, weights, results, worker.ahead);
      if (g_.to) walk_.out.drain(*g_.to, step.box, step.channels, results, worker);
      if (g_.x) walk_.out.fill(*g_.x, step.box, step.channels, x, worker);
      if (g_.x) add_to_sums(step, from.values, x.values, sums, worker.ahead);
    });
  }

  void lay_out(Rows weights) const {
    const float* weight = g_.weight.data<float>();
    const float share = 1 / static_cast<float>(g_.window);
    for (Index i = 0; i < taps_; ++i) {
      float* row = weights.from(i).first;
      const Index tap = g_.stencil.taps[i].number;
      for (Index c = 0; c < channels(); ++c)
        row[c] = weight != nullptr ? weight[c * g_.window + tap] : share;
    }
  }

  void gather(const Step& step, const float* from, ConstRows weights, float* results,
              Lookahead& ahead) const {
    for (const auto& [place, taps] : g_.stencil.phases) {
      loops_.multiply_lanes({.a = from,
                             .rows = walk_.corners.data(),
                             .terms = walk_.taps.data() + taps.begin,
                             .b = weights.from(taps.begin, step.channels.begin),
                             .c = results + walk_.out.distance(place),
                             .places = walk_.places.data(),
                             .height = walk_.windows_in(step.box),
                             .depth = taps.size(),
                             .width = step.channels.size()},
                            ahead);
    }
  }

  /// With a stride, the pixels of a phase lie evenly only within a row. A tile that reaches beyond
  /// a phase's taps sums into a last row that nobody reads.
  void add_to_sums(const Step& step, const float* dy, const float* x, float* sums,
                   Lookahead& ahead) const {
    const Index windows = walk_.windows_in(step.box);
    const Index at_once = g_.stencil.phases.size() > 1 ? walk_.periods[2] : windows;
    const Index pitch = walk_.out.distance({0, 0, g_.stencil.reach.period[2]});
    for (Index phase = 0; const auto& [place, taps] : g_.stencil.phases) {
      for (Index first = 0; first < windows; first += at_once) {
        loops_.multiply_lanes({.a = dy,
                               .rows = walk_.taps.data() + taps.begin,
                               .terms = walk_.corners.data() + first,
                               .b = {x + walk_.out.distance(place) + walk_.places[first], pitch},
                               .c = sums + step.channels.begin,
                               .places = places_[phase].data(),
                               .height = taps.size(),
                               .depth = at_once,
                               .width = step.channels.size(),
                               .adds = true},
                              ahead);
      }
      ++phase;
    }
  }

  void write_weights() const {
    const Rows sums{context_->worker(0).room(), pitch_};
    for (int thread = 1; thread < walk_.threads; ++thread)
      loops_.add({context_->worker(thread).room(), pitch_}, sums, {taps_, channels()});
    auto* dweight = g_.dweight.data<float>();
    if (taps_ < g_.window) std::fill_n(dweight, g_.dweight.size, 0.0F);
    for (Index i = 0; i < taps_; ++i) {
      const Index tap = g_.stencil.taps[i].number;
      for (Index c = 0; c < channels(); ++c) dweight[c * g_.window + tap] = *sums.from(i, c).first;
    }
  }

  FloatLoops loops_ = float_loops();
  Gathering g_;
  ChannelWalk walk_;
  Index taps_, pitch_;
  std::vector<Offsets> places_;  ///< of each phase's sums
  Context* context_;
};

Gathering forward(const op::Sliding& s, const op::Input& x, const Tensor& weight,
                  const op::Output& y, Context& context) {
  return {Stencil::forward(s), s.window.kernel.volume(), weight, Chain(s.batch, s.in, x, context),
          Chain(s.batch, s.out, y, context)};
}

/// Without a `dx` it has no results.
Gathering backward(const op::Sliding& s, const op::Input& dy, const Tensor& weight,
                   const op::Output& dx, Context& context) {
  Gathering g{Stencil::backward(s), s.window.kernel.volume(), weight,
              Chain(s.batch, s.out, dy, context)};
  if (!dx.epilogue.empty()) g.to.emplace(s.batch, s.in, dx, context);
  return g;
}

}  // namespace

Kernel depthwise(const op::Conv& o, Context& context) {
  return Depthwise(forward(o.shape, o.x, o.weight, o.y, context), context);
}
Kernel depthwise(const op::ConvBackwardData& o, Context& context) {
  return Depthwise(backward(o.shape, o.dy, o.weight, o.dx, context), context);
}
Kernel depthwise(const op::ConvBackwardWeights& o, Context& context) {
  return depthwise(op::ConvBackward{o.shape, o.x, o.dy, {}, {}, o.dweight, o.dbias}, context);
}

// Neighbouring boxes load the same pixels of dy, so the bias's gradient is a pass of its own.
Kernel depthwise(const op::ConvBackward& o, Context& context) {
  const op::Sliding& s = o.shape;
  Gathering both = backward(s, o.dy, o.weight, o.dx, context);
  both.x.emplace(s.batch, s.in, o.x, context);
  both.dweight = o.dweight;
  op::Pass bias{{s.batch, s.out.pixels(), s.out.channels}, o.dy.stored, o.dy.prologue};
  bias.stages.push_back(op::summing({.terms = o.dbias}));
  return in_turn({Depthwise(both, context), o.dbias ? compile(bias, context) : Kernel()});
}

template <>
Kernel compile(const op::AveragePool& o, Context& context) {
  return Depthwise(forward(o.shape, o.x, {}, o.y, context), context);
}
template <>
Kernel compile(const op::AveragePoolBackward& o, Context& context) {
  return Depthwise(backward(o.shape, o.dy, {}, o.dx, context), context);
}

}  // namespace covey::cpu
