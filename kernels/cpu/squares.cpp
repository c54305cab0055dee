#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/squares.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

double squares(const float* x, Range part) {
  constexpr Index kRun = 1024;  // as many as float32 adds up accurately
  double total = 0;
  for (Index begin = part.begin; begin < part.end; begin += kRun) {
    Vector sum = zeros();
    sweep({begin, std::min(begin + kRun, part.end)},
          [&](auto lanes) HWY_ATTR { sum = hn::MulAdd(lanes.load(x), lanes.load(x), sum); });
    total += hn::ReduceSum(kFloats, sum);
  }
  return total;
}

// Threads share out blocks of a fixed size, so their number does not change the sum.
Kernel sum_of_squares(const op::SumOfSquares& o, Context& context) {
  constexpr Index kBlock = 8192;
  const Index blocks = divide_up(o.x.size, kBlock);
  context.reserve(blocks * sizeof(double));
  return [=, &context] {
    auto* sums = context.workspace<double>();
    context.parallel(blocks, context.threads_for(o.x.size), [&](Range some, int /*thread*/) {
      for (Index i = some.begin; i < some.end; ++i)
        sums[i] = squares(o.x.data<float>(), {i * kBlock, std::min(o.x.size, (i + 1) * kBlock)});
    });
    *o.sum.data<double>() = std::accumulate(sums, sums + blocks, 0.0);
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::SumOfSquares, sum_of_squares)

}  // namespace covey::cpu
#endif
