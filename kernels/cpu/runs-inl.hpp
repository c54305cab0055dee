// How kernels with a value for each sample and channel walk over images, once per instruction set.
#if defined(COVEY_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_RUNS_INL
#undef COVEY_RUNS_INL
#else
#define COVEY_RUNS_INL
#endif

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

/// Cuts each sample into lines of whole pixels, which fill vectors however few the channels are.
/// Threads take runs of lines, which depend on the shape alone.
struct Runs {
  static constexpr Index kLeastWidth = 256;
  static constexpr Index kLines = 64;  ///< few enough for float32 to add them up accurately

  Runs(Index batch, Index channels, const Tensor& x)
      : sample_size(x.size / batch),
        width(std::min(sample_size, round_up(kLeastWidth, channels))),
        per_sample(divide_up(sample_size, kLines * width)),
        count(batch * per_sample) {}

  /// Calls `visit(offset of a line, its size)` all over a run.
  template <class Visit>
  HWY_INLINE void for_each_line(Index run, const Visit& visit) const {
    const Index sample = run / per_sample * sample_size;
    const Index step = width;
    const Index begin = sample + run % per_sample * kLines * step;
    const Index end = std::min(begin + kLines * step, sample + sample_size);
    for (Index line = begin; line < end; line += step) visit(line, std::min(step, end - line));
  }

  /// The same with `visit(offset of a line, lanes of it)`.
  template <class Visit>
  HWY_INLINE HWY_FLATTEN void sweep_lines(Index run, const Visit& visit) const {
    for_each_line(run, [&](Index line, Index size) HWY_ATTR {
      sweep({0, size}, [&](auto lanes) HWY_ATTR { visit(line, lanes); });
    });
  }

  Index sample_size, width, per_sample, count;
};

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
