// Convolutions by Winograd's method, forward and back to their input, which is the same with the
// filters turned round. A box's patches are transformed once. Each step then multiplies a chunk of
// their channels by a band of the filters.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/filters.hpp"
#include "kernels/cpu/winograd_method.hpp"

namespace covey::cpu {
namespace {

/// One direction of a convolution.
struct Correlation {
  Index batch;
  ImageShape in, out;
  Extent kernel;
  Offset padding;
  bool is_turned;
  Filters filters;
  Chain x, y;
};

class Winograd {
 public:
  Winograd(const Correlation& c, Context& context)
      : c_(c),
        method_(*winograd_method(c.kernel)),
        in_pairs_(method_.bears_bf16() && multiplies_pairs(context, c.in.channels, c.out.channels)),
        keeps_filters_(all_points() <= kMostKept),
        chunks_({0, c.in.channels}, keeps_filters_ ? 128 : chunk_to_transform()),
        bands_({0, c.out.channels}, 64),
        panels_(c.kernel.depth * chunks_.width(), bands_.width(), floats_.panel),
        groups_(groups_for(context.threads())),
        boxes_(boxes_of_tiles(method_, c.batch, c.out, c.kernel.depth, tiles_wanted(),
                              context.threads() / groups_)),
        in_(method_, c.in, boxes_, chunks_.width(), c.kernel.depth, c.padding),
        out_(method_, c.out, boxes_, bands_.width()),
        patches_(method_, in_.rows(boxes_.samples()), chunks_.width()),
        products_(method_, out_.rows(boxes_.samples()), bands_.width()),
        threads_(groups_ *
                 static_cast<int>(std::min<Index>(context.threads() / groups_, boxes_.count()))),
        rows_(multiples(patches_.pitch / fold(), out_.rows(boxes_.samples()))),
        places_(multiples(products_.pitch, out_.rows(boxes_.samples()))),
        terms_{terms_of(chunks_.width()), terms_of(chunks_[chunks_.count() - 1].size())} {
    context.reserve_rooms(in_.frame_size() + out_.frame_size() + products_.size +
                          chunks_.count() * patches_.size +
                          (keeps_filters_ ? pieces() : 1) * filters_size());
  }

  void operator()() const {
    c_.y.on_threads(threads_, [&](Worker& worker) {
      run(Range{0, boxes_.count()}.part(worker.thread / groups_, threads_ / groups_),
          Range{0, bands_.count()}.part(worker.thread % groups_, groups_), worker);
    });
  }

 private:
  /// In floats: what fits the second-level cache beside a few tiles, and what a thread may keep.
  static constexpr Index kMostNear = 150'000, kMostKept = 1'000'000;

  struct Step {
    Box box;
    Range outputs, inputs;
    Index piece;
    bool loads, transforms;
  };

  /// How many terms each float holds.
  Index fold() const { return in_pairs_ ? 2 : 1; }
  Index pieces() const { return bands_.count() * chunks_.count(); }
  Index filter_step() const { return round_up(panels_.size(), 2 * kLine) + kLine; }
  Index filters_size() const { return method_.points() * filter_step(); }

  /// The floats that all the transformed filters take.
  Index all_points() const {
    return method_.points() * c_.kernel.depth * c_.in.channels * c_.out.channels;
  }
  /// So many inputs of a band fill half of the second-level cache.
  Index chunk_to_transform() const {
    return std::max(kLine, kMostNear / 64 / method_.points() / c_.kernel.depth);
  }

  /// A few stay in the second-level cache with filters that do. Other filters need many tiles to
  /// pay for coming from further away, and a volume for the slices around it.
  Index tiles_wanted() const { return all_points() <= kMostNear && c_.kernel.depth == 1 ? 16 : 96; }

  /// Threads share the filters out where there are too few tiles for each to have a full box.
  int groups_for(int threads) const {
    const Index boxes =
        boxes_of_tiles(method_, c_.batch, c_.out, c_.kernel.depth, tiles_wanted(), 1).count();
    int groups = static_cast<int>(std::min(divide_up(threads, boxes), bands_.count()));
    while (threads % groups != 0) --groups;
    return groups;
  }

  /// Each slice of the filters reads the patches a plane further on.
  Offsets terms_of(Index inputs) const {
    Offsets terms;
    for (Index slice = 0; slice < c_.kernel.depth; ++slice) {
      const Index plane = slice * in_.tiles_in_plane() * patches_.pitch;
      for (Index c = 0; c < inputs; c += fold())
        terms.push_back(static_cast<std::int32_t>((plane + c) / fold()));
    }
    return terms;
  }

  void run(Range boxes, Range bands, Worker& worker) const {
    Canvas canvas{worker.room()};
    float* const results = canvas.values + in_.frame_size();
    float* const products = results + out_.frame_size();
    float* const all_patches = products + products_.size;
    float* const all_filters = all_patches + chunks_.count() * patches_.size;
    const Index steps = boxes.size() * bands.size() * chunks_.count();
    for (Index i = 0; i < steps; ++i) {
      const Step step = step_of(i, boxes, bands);
      const bool is_last = step.inputs.end == c_.in.channels;
      worker.ahead.begin_step();
      if (is_last) out_.foresee(c_.y, step.box, step.outputs, worker.ahead);
      if (i + 1 < steps) foresee(step_of(i + 1, boxes, bands), worker.ahead);
      float* const patches = all_patches + i % chunks_.count() * patches_.size;
      float* const filters = all_filters + (keeps_filters_ ? step.piece : 0) * filters_size();
      if (step.loads) in_.to_points(c_.x, step.box, step.inputs, canvas, patches_, patches, worker);
      if (step.loads && in_pairs_) bf16_.pair_neighbours(patches, patches, patches_.size);
      if (step.transforms) transform_filters(step.inputs, step.outputs, filters);
      multiply(step, patches, filters, products, worker.ahead);
      if (is_last)
        out_.from_points(c_.y, step.box, step.outputs, results, products_, products, worker);
    }
  }

  Step step_of(Index i, Range boxes, Range bands) const {
    const Index mine = bands.size() * chunks_.count(), piece = i % mine;
    return {boxes_[boxes.begin + i / mine],
            bands_[bands.begin + piece / chunks_.count()],
            chunks_[piece % chunks_.count()],
            piece,
            /*loads=*/piece < chunks_.count(),
            /*transforms=*/!keeps_filters_ || i < mine};
  }

  void foresee(const Step& step, Lookahead& ahead) const {
    if (step.loads) in_.foresee(c_.x, step.box, step.inputs, ahead);
    for (Index tap = 0; step.transforms && tap < c_.kernel.volume(); ++tap)
      c_.filters.foresee(tap, step.inputs, step.outputs, ahead);
  }

  void transform_filters(Range inputs, Range outputs, float* filters) const {
    const Index width = std::min(kLine, panels_.width);
    const auto part = [](Range all, Index first, Index count) {
      return Range{all.begin + first, std::min(all.end, all.begin + first + count)};
    };
    for (Index slice = 0; slice < c_.kernel.depth; ++slice) {
      for (Index column = 0; column < outputs.size(); column += width) {
        for (Index row = 0; row < inputs.size(); row += kLine) {
          transform_square(slice, part(inputs, row, kLine), part(outputs, column, width),
                           filters + panels_.at(slice * inputs.size() + row, column));
        }
      }
    }
    for (Index point = 0; in_pairs_ && point < method_.points(); ++point) {
      for (Index column = 0; column < outputs.size(); column += panels_.width) {
        bf16_.pair_rows({filters + point * filter_step() + panels_.at(0, column), panels_.width},
                        {c_.kernel.depth * inputs.size(), panels_.width});
      }
    }
  }

  /// Of up to a cache line of inputs and of outputs.
  void transform_square(Index slice, Range inputs, Range outputs, float* to) const {
    constexpr Index kSquare = kLine * kLine, kMostTaps = 25;
    alignas(64) float taps[kMostTaps * kSquare];
    const Index count = method_.taps.area();
    for (Index i = 0; i < count; ++i) {
      const Index tap = slice * count + i;
      c_.filters.copy(c_.is_turned ? c_.kernel.volume() - 1 - tap : tap, inputs, outputs,
                      {taps + i * kSquare, kLine});
    }
    method_.filter_to_points(
        {taps, method_.taps.width * kSquare, kSquare, kLine},
        {to, method_.points_across() * filter_step(), filter_step(), panels_.width},
        {inputs.size(), outputs.size()});
  }

  void multiply(const Step& step, const float* patches, const float* filters, float* products,
                Lookahead& ahead) const {
    const auto& [box, outputs, inputs, piece, loads, transforms] = step;
    Product p{.a = patches,
              .rows = rows_.data(),
              .terms = terms_[inputs.size() < chunks_.width() ? 1 : 0].data(),
              .b = {filters, panels_.width},
              .panel_step = panels_.terms * panels_.width,
              .c = products,
              .places = places_.data(),
              .height = out_.rows(box.samples.size()),
              .depth = c_.kernel.depth * inputs.size() / fold(),
              .width = outputs.size(),
              .adds = inputs.begin > 0,
              .twins = twins_of(inputs.size(), Product::Twins::terms)};
    for (Index point = 0; point < method_.points(); ++point) {
      (in_pairs_ ? bf16_.multiply_pairs : floats_.multiply)(p, ahead);
      p.a += patches_.step / fold();
      p.b.first += filter_step();
      p.c += products_.step;
    }
  }

  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  Correlation c_;
  Method method_;
  bool in_pairs_;
  bool keeps_filters_;  ///< so that a thread transforms them only once
  Pieces chunks_, bands_;
  Panels panels_;
  int groups_;  ///< of threads, each for some of the bands
  Boxes boxes_;
  Tiler in_, out_;
  Points patches_, products_;
  int threads_;
  Offsets rows_, places_;
  std::array<Offsets, 2> terms_;  ///< of a full chunk, and of a shorter last one
};

}  // namespace

Kernel by_winograd(const op::Conv& o, Context& context) {
  const op::Sliding& s = o.shape;
  return Winograd({s.batch, s.in, s.out, s.window.kernel, s.window.padding, /*is_turned=*/false,
                   Filters::forward(s, o.weight), Chain(s.batch, s.in, o.x, context),
                   Chain(s.batch, s.out, o.y, context)},
                  context);
}

Kernel by_winograd(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  const auto [kernel, stride, dilation, padding] = s.window;
  const Offset turned{kernel.height - 1 - padding.height, kernel.width - 1 - padding.width,
                      kernel.depth - 1 - padding.depth};
  return Winograd(
      {s.batch, s.out, s.in, kernel, turned, /*is_turned=*/true, Filters::backward(s, o.weight),
       Chain(s.batch, s.out, o.dy, context), Chain(s.batch, s.in, o.dx, context)},
      context);
}

}  // namespace covey::cpu
