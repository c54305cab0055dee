#pragma once

#include "base/image_shape.hpp"
#include "kernels/cpu/context.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/stage_loops.hpp"
#include "kernels/stages.hpp"

namespace covey::cpu {

/// Some channels of some pixels, which are counted through the whole batch.
struct Patch {
  Range pixels, channels;
};

/// The stages of a prologue, an epilogue or a pass, ready to run on any patch.
///
/// Kernels reach their tensors only through these. So they see nothing but floats in the cache,
/// whatever is stored and whatever is done on the way.
class Chain {
 public:
  Chain(const op::Images& shape, const op::Strips& stored, const op::Stages& stages,
        Context& context);
  Chain(Index batch, const ImageShape& shape, const op::Input& input, Context& context)
      : Chain({batch, shape.pixels(), shape.channels}, input.stored, input.prologue, context) {}
  Chain(Index batch, const ImageShape& shape, const op::Output& output, Context& context)
      : Chain({batch, shape.pixels(), shape.channels}, {}, output.epilogue, context) {}

  /// From memory to `to`, if that is given. Where its pitch allows, its rows may be filled up to
  /// whole vectors. Two threads may load one pixel, and then store the same values.
  void load(const Patch& patch, Rows to, Worker& worker) const;
  /// From rows of whole vectors to memory.
  void store(const Patch& patch, ConstRows from, Worker& worker) const;
  bool only_copies() const { return steps_.empty(); }
  /// Adds all the memory that either would touch, but for what a chain `beside` it adds.
  void foresee(const Patch& patch, Lookahead& ahead, const Chain* beside = nullptr) const;

  /// Calls `work(worker)` on so many threads, and then writes the sums that they have taken.
  template <class Work>
  void on_threads(int threads, const Work& work) const {
    context_->parallel(threads, threads, [&](Range /*part*/, int thread) {
      Worker& worker = context_->worker(thread);
      begin(worker);
      work(worker);
    });
    for (const Step& step : steps_) {
      if (step.is_sum()) write_sums(step, threads);
    }
  }

 private:
  /// What one loop does: a stage, with the affine stage before it.
  struct Step : op::Stage {
    op::Affine before;
    StageLoop loop = nullptr;
    Index sums_at = 0;  ///< in a sample's or the batch's
  };
  /// A strip that it reads or writes, and the first of the chain's channels that lie there.
  struct Touched {
    op::Strip strip;
    Index first;
  };
  class Journey;

  bool touches(const op::Strip& strip) const;
  void add_step(const op::Stage& stage);
  void run(const Patch& patch, ConstRows from, Rows to, Worker& worker) const;

  void begin(Worker& worker) const;
  void begin_sample(Index sample, Worker& worker) const;
  /// Its sums of terms. Those of products are `sums_pitch` further on.
  double* sums_of(const Step& step, Index sample, const Worker& worker) const;
  Index sums_pitch() const { return round_up(shape_.channels, kLine); }
  void write_sums(const Step& step, int threads) const;

  op::Images shape_;
  op::Strips stored_;
  std::vector<Step> steps_;
  std::vector<Touched> touched_;
  bool goes_by_sample_ = false;
  Index sums_of_batch_ = 0, sums_of_sample_ = 0;  ///< how many each has
  Context* context_;
  FloatLoops floats_ = float_loops();
  Bf16Loops bf16_ = bf16_loops();
  Index lanes_ = stage_loops({}).lanes;
};

}  // namespace covey::cpu
