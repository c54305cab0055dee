#pragma once

#include "kernels/cpu/frame.hpp"

namespace covey::cpu {

/// How the kernels that keep channels apart go through a batch: box by box, with a band of the
/// channels at a time.
class ChannelWalk {
 public:
  struct Step {
    Box box;
    Range channels;
  };

  ChannelWalk(const Stencil& of_stencil, const Context& context);

  /// Calls `work(step)` for each of a worker's steps, after `foresee(the one that follows)`.
  template <class Foresee, class Work>
  void for_each_step(Worker& worker, const Foresee& foresee, const Work& work) const {
    const Range mine = Range{0, boxes.count() * bands.count()}.part(worker.thread, threads);
    for (Index i = mine.begin; i < mine.end; ++i) {
      worker.ahead.begin_step();
      if (i + 1 < mine.end) foresee(step(i + 1));
      work(step(i));
    }
  }

  /// Of each phase.
  Index windows_in(const Box& box) const { return box.samples.size() * volume_of(periods); }

  Stencil stencil;
  Pieces bands;
  Boxes boxes;
  Frame in, out;
  int threads;
  Triple periods;  ///< in a box
  /// The corners of the first phase's windows and their places among the results, and all taps.
  Offsets corners, places, taps;

 private:
  Step step(Index i) const { return {boxes[i / bands.count()], bands[i % bands.count()]}; }
};

}  // namespace covey::cpu
