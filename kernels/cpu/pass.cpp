#include "kernels/cpu/chain.hpp"
#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {

template <>
Kernel compile(const op::Pass& o, Context& context) {
  constexpr Index kWidth = 128, kStepSize = 8192;
  // Where the shape is free, rows are long, and the last may be shorter.
  const Index size = o.shape.size();
  const op::Images shape =
      o.minds_shape() ? o.shape : op::Images{1, divide_up(size, kWidth), kWidth};
  const Index rows = size / shape.channels, rest = size % shape.channels;
  const Index step = std::max(kLine, kStepSize / shape.channels);
  const int threads = context.threads_for(size);
  return [=, chain = Chain(shape, o.x, o.stages, context)] {
    chain.on_threads(threads, [&](Worker& worker) {
      const Range mine = Range{0, rows}.part(worker.thread, threads);
      const auto patch = [&](Index row) {
        return Patch{{row, std::min(mine.end, row + step)}, {0, shape.channels}};
      };
      for (Index row = mine.begin; row < mine.end; row += step) {
        worker.ahead.begin_step();
        if (row + step < mine.end) chain.foresee(patch(row + step), worker.ahead);
        chain.load(patch(row), {}, worker);
      }
      if (rest > 0 && worker.thread == 0) chain.load({{rows, rows + 1}, {0, rest}}, {}, worker);
    });
  };
}

}  // namespace covey::cpu
