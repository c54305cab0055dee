// A pass is one launch, unless it takes sums. Each of those is two, the first of which also does
// the stages before it.
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "kernels/cuda/compile.hpp"

namespace covey::cuda {
namespace {

/// About as many as a GPU runs at once.
constexpr Index kMostBlocks = 1024;

/// A copy for each strip.
Kernel gathering(const op::Pass& o, Context& context) {
  if (o.stages.size() != 1 || !o.stages[0].y)
    throw std::logic_error("a GPU kernel was given strips to do more with than to copy them");
  const auto strides = [&](Index first, Index count, Index pitch) {
    op::Strides some{.first = first};
    some.append(o.shape.rows(), pitch);
    some.append(count, 1);
    return some;
  };
  std::vector<Kernel> copies;
  for (Index first = 0; const auto& [tensor, pitch, channels] : o.x.all) {
    const Index count = channels.size();
    const op::Op copy = op::Map{o.shape.rows() * count,
                                {{tensor, strides(channels.begin, count, pitch)}},
                                {},
                                {o.stages[0].y, strides(first, count, o.shape.channels)}};
    copies.push_back(context.launcher(copy));
    first += count;
  }
  return in_turn(std::move(copies));
}

Kernel summing_each(const op::Images& shape, const Tensor& terms, const op::Stage& sum,
                    Context& context) {
  const auto runs = static_cast<Index>(std::sqrt(static_cast<double>(shape.pixels)));
  const Scratch::Lease scratch =
      context.workspace().lease(2 * shape.samples * runs * shape.channels, Type::f64);
  auto* partial = scratch.tensor.data<double>();
  const device::SampleRuns first{
      shape, runs, terms, sum.other.whole(), {sum.affine, shape.channels}, partial};
  const device::SampleTotals second{
      shape, runs, partial, sum.sums.both.data<double>(), sum.sums.terms, sum.sums.products};
  return in_turn({context.launcher(first, scratch.owner), context.launcher(second)});
}

Kernel summing(device::Chain chain, const op::Stage& sum, Context& context) {
  auto* both = sum.sums.both.data<double>();
  chain.notice(sum.affine);
  return reduce(
      {.chain = chain, .factor = sum.other.whole(), .affine = {sum.affine, chain.channels}},
      {both, sum.sums.terms.data<float>()},
      {both != nullptr ? both + chain.channels : nullptr, sum.sums.products.data<float>()},
      context);
}

}  // namespace

Kernel kernel_for(const op::Pass& o, Context& context) {
  if (o.x && !o.x.whole()) return gathering(o, context);
  std::vector<Kernel> launches;
  // What is still to be launched, and what must be done again after that to have its last values.
  device::Chain chain(o.shape, o.x.whole()), again = chain;
  bool has_store = false;
  Tensor last_stored = o.x.whole();
  for (const op::Stage& stage : o.stages) {
    if (!stage.is_sum()) {
      chain.append(stage);
      if (!stage.y) again.append(stage);
      if (stage.y) again = {o.shape, last_stored = stage.y};
      has_store |= bool(stage.y);
      continue;
    }
    if (stage.kind == op::Stage::Kind::sum) {
      launches.push_back(summing(chain, stage, context));
    } else if (again.count == 0 && last_stored) {
      if (has_store) launches.push_back(context.launcher(chain));
      launches.push_back(summing_each(o.shape, last_stored, stage, context));
    } else {
      const Scratch::Lease terms = context.images().lease(o.shape.size(), Type::f32);
      chain.append(op::storing(terms.tensor));
      launches.push_back(context.launcher(chain, terms.owner));
      launches.push_back(summing_each(o.shape, terms.tensor, stage, context));
    }
    chain = again;
    has_store = false;
  }
  if (has_store) launches.push_back(context.launcher(chain));
  return in_turn(std::move(launches));
}

Kernel reduce(device::PartialSums pass, device::Total first, device::Total second,
              Context& context) {
  constexpr Index kWidestStrip = device::kBlockSize / (2 * device::kLanes);  // a thread a sum
  constexpr Index kPacksPerThread = 8;
  const Index channels = pass.chain.channels;
  const Index period = channels / std::gcd(channels, device::kLanes);
  pass.period = static_cast<int>(period);
  pass.width = static_cast<int>(std::min(period, kWidestStrip));
  const Index wanted = divide_up(pass.chain.threads(), period * pass.height() * kPacksPerThread);
  pass.lines_left = static_cast<int>(std::min(wanted, divide_up(kMostBlocks, pass.strips())));

  const Scratch::Lease scratch = context.workspace().lease(2 * pass.size_of_each_sum(), Type::f64);
  pass.partial = scratch.tensor.data<double>();
  const device::Totals totals{pass.partial, pass.size_of_each_sum() / channels, channels, first,
                              second};
  return in_turn({context.launcher(pass, scratch.owner), context.launcher(totals)});
}

}  // namespace covey::cuda
