// Both gradients of a pointwise convolution with few weights, which waits for memory. Each step
// loads some pixels of dy once, for the two products.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/filters.hpp"
#include "kernels/cpu/frame.hpp"

namespace covey::cpu {
namespace {

class PointwiseBackward {
 public:
  PointwiseBackward(const op::ConvBackward& o, Context& context)
      : inputs_(o.shape.in.channels),
        outputs_(o.shape.out.channels),
        pixels_(o.shape.batch * o.shape.in.pixels()),
        step_(std::clamp<Index>(kStepFloats / (inputs_ + outputs_) / 24 * 24, 48, 192)),
        threads_(static_cast<int>(std::min<Index>(context.threads(), divide_up(pixels_, step_)))),
        in_pairs_(multiplies_pairs(context, outputs_, inputs_)),
        filters_(Filters::backward(o.shape, o.weight)),
        panels_(outputs_, inputs_, floats_.panel),
        x_(o.shape.batch, o.shape.in, o.x, context),
        dy_(o.shape.batch, o.shape.out, o.dy, context),
        dx_(o.shape.batch, o.shape.in, o.dx, context),
        dweight_(o.dweight),
        channels_(multiples(1, std::max(inputs_, outputs_))),
        x_rows_(multiples(pitch_for(inputs_), step_)),
        dy_rows_(multiples(pitch_for(outputs_), step_)),
        paired_rows_(multiples(pitch_for(outputs_) / 2, step_)),
        sums_rows_(multiples(pitch_for(wider()), narrower())),
        context_(&context) {
    context.reserve_rooms(room_in(nullptr).size);
  }

  void operator()() const {
    dx_.on_threads(threads_, [&](Worker& worker) { run(worker); });
    const Rows sums = room_in(context_->worker(0).room()).sums;
    const Size size{narrower(), wider()};
    for (int thread = 1; thread < threads_; ++thread)
      floats_.add(room_in(context_->worker(thread).room()).sums, sums, size);
    (is_along_inputs() ? floats_.copy : floats_.transpose)(sums, {dweight_.data<float>(), inputs_},
                                                           size);
  }

 private:
  static constexpr Index kStepFloats = 8192;

  struct Room {
    Rows x, dy, dx, paired, sums, packed;
    Index size = 0;
  };

  /// The sums of the weights have vectors along the wider side.
  bool is_along_inputs() const { return inputs_ >= outputs_; }
  Index wider() const { return std::max(inputs_, outputs_); }
  Index narrower() const { return std::min(inputs_, outputs_); }

  Room room_in(float* first) const {
    Index size = 0;
    const auto next = [&](Index rows, Index pitch) {
      const Index at = std::exchange(size, size + round_up(rows * pitch, kLine));
      return Rows{first != nullptr ? first + at : nullptr, pitch};
    };
    return {next(step_, pitch_for(inputs_)),
            next(step_, pitch_for(outputs_)),
            next(step_, pitch_for(inputs_)),
            next(step_, pitch_for(outputs_) / 2),
            next(narrower(), pitch_for(wider())),
            next(panels_.count * panels_.terms, panels_.width),
            size};
  }

  void run(Worker& worker) const {
    const Room room = room_in(worker.room());
    pack(room.packed);
    const Range mine = Range{0, pixels_}.part(worker.thread, threads_);
    for (Index first = mine.begin; first < mine.end; first += step_) {
      const Range pixels{first, std::min(mine.end, first + step_)};
      worker.ahead.begin_step();
      if (pixels.end < mine.end)
        foresee({pixels.end, std::min(mine.end, pixels.end + step_)}, worker.ahead);
      dy_.load({pixels, {0, outputs_}}, room.dy, worker);
      multiply_by_filters(room, pixels.size(), worker.ahead);
      dx_.store({pixels, {0, inputs_}}, room.dx, worker);
      x_.load({pixels, {0, inputs_}}, room.x, worker);
      add_to_sums(room, pixels.size(), /*adds=*/first > mine.begin, worker.ahead);
    }
  }

  void foresee(Range pixels, Lookahead& ahead) const {
    dy_.foresee({pixels, {0, outputs_}}, ahead);
    dx_.foresee({pixels, {0, inputs_}}, ahead);
    x_.foresee({pixels, {0, inputs_}}, ahead, /*beside=*/&dx_);
  }

  void pack(Rows packed) const {
    for (Index column = 0; column < inputs_; column += panels_.width) {
      const Rows panel{packed.first + panels_.at(0, column), panels_.width};
      filters_.copy(0, {0, outputs_}, {column, std::min(inputs_, column + panel.pitch)}, panel);
      if (in_pairs_) bf16_.pair_rows(panel, {outputs_, panel.pitch});
    }
  }

  void multiply_by_filters(const Room& room, Index pixels, Lookahead& ahead) const {
    if (in_pairs_) bf16_.pair_neighbours(room.dy.first, room.paired.first, pixels * room.dy.pitch);
    const Product product{.a = (in_pairs_ ? room.paired : room.dy).first,
                          .rows = (in_pairs_ ? paired_rows_ : dy_rows_).data(),
                          .terms = channels_.data(),
                          .b = room.packed,
                          .panel_step = panels_.terms * panels_.width,
                          .c = room.dx.first,
                          .places = x_rows_.data(),
                          .height = pixels,
                          .depth = in_pairs_ ? outputs_ / 2 : outputs_,
                          .width = inputs_,
                          .twins = twins_of(outputs_, Product::Twins::terms)};
    (in_pairs_ ? bf16_.multiply_pairs : floats_.multiply)(product, ahead);
  }

  void add_to_sums(const Room& room, Index pixels, bool adds, Lookahead& ahead) const {
    for (const Rows& rows : {room.x, room.dy}) {
      if (in_pairs_ && pixels % 2 == 1) std::fill_n(rows.from(pixels).first, rows.pitch, 0.0F);
      if (in_pairs_) bf16_.pair_rows(rows, {round_up(pixels, 2), rows.pitch});
    }
    const Product product{.a = (is_along_inputs() ? room.dy : room.x).first,
                          .rows = channels_.data(),
                          .terms = (is_along_inputs() ? dy_rows_ : x_rows_).data(),
                          .b = is_along_inputs() ? room.x : room.dy,
                          .c = room.sums.first,
                          .places = sums_rows_.data(),
                          .height = narrower(),
                          .depth = in_pairs_ ? divide_up(pixels, 2) : pixels,
                          .width = wider(),
                          .adds = adds,
                          .twins = Product::Twins::rows};
    (in_pairs_ ? bf16_.multiply_pairs : floats_.multiply)(product, ahead);
  }

  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  Index inputs_, outputs_, pixels_;
  Index step_;  ///< of pixels
  int threads_;
  bool in_pairs_;
  Filters filters_;
  Panels panels_;
  Chain x_, dy_, dx_;
  Tensor dweight_;
  Offsets channels_, x_rows_, dy_rows_, paired_rows_, sums_rows_;
  Context* context_;
};

}  // namespace

Kernel pointwise(const op::ConvBackward& o, Context& context) {
  return PointwiseBackward(o, context);
}

}  // namespace covey::cpu
