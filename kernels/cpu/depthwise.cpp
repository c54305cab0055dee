// Convolutions with one filter for each channel, along which the vectors run. An average pool is
// one whose weights are all the same.
#include "kernels/cpu/channel_walk.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/weight_split.hpp"

namespace covey::cpu {
namespace {

/// Has a row of all channels for each of the stencil's taps, with room for whole vectors.
class TapRows {
 public:
  explicit TapRows(const Stencil& s)
      : taps_(std::ssize(s.taps)), pitch_(pitch_for(s.to.channels)) {}

  Index size() const { return taps_ * pitch_; }
  Rows in(float* room) const { return {room, pitch_}; }

 private:
  Index taps_, pitch_;
};

/// Forward, or back to the input. Without weights it takes the mean of the window.
Kernel gathering(const Stencil& stencil, Index window, const Tensor& weight, const Chain& x,
                 const Chain& y, Context& context) {
  const ChannelWalk walk(stencil, context);
  const TapRows layout(stencil);
  context.reserve_rooms(walk.in.size() + walk.out.size() + layout.size());
  const auto lay_out = [=](const std::vector<Stencil::Tap>& taps, Rows rows, Index channels) {
    for (const Stencil::Tap& tap : taps) {
      const float share = 1 / static_cast<float>(window);
      for (Index c = 0; c < channels; ++c)
        rows.first[c] = weight ? weight.data<float>()[c * window + tap.number] : share;
      rows = rows.from(1);
    }
  };
  return [=, loops = float_loops()] {
    y.on_threads(walk.threads, [&](Worker& worker) {
      Canvas canvas{worker.room()};
      float* const results = canvas.values + walk.in.size();
      const Rows weights = layout.in(results + walk.out.size());
      lay_out(walk.stencil.taps, weights, walk.stencil.to.channels);
      const auto foresee = [&](const ChannelWalk::Step& step) {
        walk.in.foresee(x, step.box, step.channels, worker.ahead);
        walk.out.foresee(y, step.box, step.channels, worker.ahead);
      };
      walk.for_each_step(worker, foresee, [&](const ChannelWalk::Step& step) {
        walk.in.fill(x, step.box, step.channels, canvas, worker);
        for (const auto& [place, taps] : walk.stencil.phases) {
          loops.multiply_lanes({.a = canvas.values,
                                .rows = walk.corners.data(),
                                .terms = walk.taps.data() + taps.begin,
                                .b = weights.from(taps.begin, step.channels.begin),
                                .c = results + walk.out.distance(place),
                                .places = walk.places.data(),
                                .height = walk.windows_in(step.box),
                                .depth = taps.size(),
                                .width = step.channels.size()},
                               worker.ahead);
        }
        walk.out.drain(y, step.box, step.channels, results, worker);
      });
    });
  };
}

/// Each thread sums all the weights over its own steps.
class WeightGradient {
 public:
  WeightGradient(const op::ConvBackwardWeights& o, Context& context)
      : walk_(Stencil::forward(o.shape), context),
        layout_(walk_.stencil),
        x_(o.shape.batch, o.shape.in, o.x, context),
        dy_(o.shape.batch, o.shape.out, o.dy, context),
        bias_(bias_gradient(o, context)),
        dweight_(o.dweight),
        has_bias_(o.dbias),
        places_(multiples(layout_.in(nullptr).pitch, taps() + kMostTileRows)),
        context_(&context) {
    context.reserve_rooms(sums_size() + walk_.in.size() + walk_.out.size());
  }

  void operator()() const {
    bias_.on_threads(walk_.threads, [&](Worker& worker) { add_up(worker); });
    const Index channels = walk_.stencil.to.channels, window = dweight_.size / channels;
    const Rows sums = layout_.in(context_->worker(0).room());
    for (int thread = 1; thread < walk_.threads; ++thread)
      loops_.add(layout_.in(context_->worker(thread).room()), sums, {taps(), channels});
    auto* dweight = dweight_.data<float>();
    if (taps() < window) std::fill_n(dweight, dweight_.size, 0.0F);
    for (Index c = 0; c < channels; ++c) {
      for (Index i = 0; i < taps(); ++i)
        dweight[c * window + walk_.stencil.taps[i].number] = *sums.from(i, c).first;
    }
  }

 private:
  Index taps() const { return std::ssize(walk_.stencil.taps); }
  Index sums_size() const { return (taps() + kMostTileRows) * layout_.in(nullptr).pitch; }

  void add_up(Worker& worker) const {
    float* const sums = worker.room();
    Canvas x{std::fill_n(sums, sums_size(), 0.0F)}, dy{x.values + walk_.in.size()};
    const auto foresee = [&](const ChannelWalk::Step& step) {
      walk_.in.foresee(x_, step.box, step.channels, worker.ahead);
      walk_.out.foresee(dy_, step.box, step.channels, worker.ahead);
    };
    walk_.for_each_step(worker, foresee, [&](const ChannelWalk::Step& step) {
      walk_.in.fill(x_, step.box, step.channels, x, worker);
      walk_.out.fill(dy_, step.box, step.channels, dy, worker);
      if (has_bias_) walk_.out.drain(bias_, step.box, step.channels, dy.values, worker);
      loops_.multiply_lanes({.a = x.values,
                             .rows = walk_.taps.data(),
                             .terms = walk_.corners.data(),
                             .b = {dy.values, walk_.out.pitch()},
                             .c = sums + step.channels.begin,
                             .places = places_.data(),
                             .height = taps(),
                             .depth = walk_.windows_in(step.box),
                             .width = step.channels.size(),
                             .adds = true},
                            worker.ahead);
    });
  }

  FloatLoops loops_ = float_loops();
  ChannelWalk walk_;
  TapRows layout_;
  Chain x_, dy_, bias_;
  Tensor dweight_;
  bool has_bias_;
  Offsets places_;
  Context* context_;
};

Kernel forward(const op::Sliding& s, const op::Input& x, const Tensor& weight, const op::Output& y,
               Context& context) {
  return gathering(Stencil::forward(s), s.window.kernel.volume(), weight,
                   {s.batch, s.in, x, context}, {s.batch, s.out, y, context}, context);
}

Kernel backward(const op::Sliding& s, const op::Input& dy, const Tensor& weight,
                const op::Output& dx, Context& context) {
  return gathering(Stencil::backward(s), s.window.kernel.volume(), weight,
                   {s.batch, s.out, dy, context}, {s.batch, s.in, dx, context}, context);
}

}  // namespace

Kernel depthwise(const op::Conv& o, Context& context) {
  return forward(o.shape, o.x, o.weight, o.y, context);
}
Kernel depthwise(const op::ConvBackwardData& o, Context& context) {
  return backward(o.shape, o.dy, o.weight, o.dx, context);
}
Kernel depthwise(const op::ConvBackwardWeights& o, Context& context) {
  return WeightGradient(o, context);
}

template <>
Kernel compile(const op::AveragePool& o, Context& context) {
  return forward(o.shape, o.x, {}, o.y, context);
}
template <>
Kernel compile(const op::AveragePoolBackward& o, Context& context) {
  return backward(o.shape, o.dy, {}, o.dx, context);
}

}  // namespace covey::cpu
