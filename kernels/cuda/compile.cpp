// Turns operations into launches of our own kernels. Most need only the first overload.
#include "kernels/cuda/compile.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "kernels/cuda/work.hpp"

namespace covey::cuda {
namespace {

/// About as many as a GPU runs at once.
constexpr Index kMostBlocks = 1024;

Kernel kernel_for(const OneLaunch auto& o, Context& context) { return context.launcher(op::Op(o)); }

Kernel kernel_for(const op::Zero& o, Context& context) {
  return [y = o.y, stream = context.stream()] {
    if (y.size > 0) check(cudaMemsetAsync(y.data<void>(), 0, y.bytes(), stream));
  };
}

/// In two passes, where one would leave much of the GPU idle. A thread of either pass then adds up
/// about as many values.
Kernel kernel_for(const op::Reduce& o, Context& context) {
  constexpr Index kShort = 64;
  auto first = device::work_for(o);
  if (o.shape.length <= kShort) return context.launcher(first);

  first.runs = static_cast<Index>(std::sqrt(static_cast<double>(o.shape.length)));
  const Scratch::Lease scratch = context.workspace().lease(first.runs * o.y.size, Type::f32);
  first.y = scratch.tensor;
  const op::Op second =
      op::Reduce{o.kind, {o.shape.outer, first.runs, o.shape.inner}, scratch.tensor, {}, o.y};
  return in_turn({context.launcher(first, scratch.owner), context.launcher(second)});
}

/// Likewise.
Kernel kernel_for(const op::SetMeans& o, Context& context) {
  auto first = device::work_for(o);
  const auto values = static_cast<double>(o.sets.pixels * o.sets.width());
  first.runs = std::min(o.sets.pixels, static_cast<Index>(std::sqrt(values)));
  if (first.runs == 1) return context.launcher(first);

  const Scratch::Lease scratch = context.workspace().lease(first.runs * o.means.size, Type::f64);
  first.means = scratch.tensor.data<double>();
  const op::Op second = op::SumRuns{first.runs, 2 * o.sets.groups, scratch.tensor, o.means};
  return in_turn({context.launcher(first, scratch.owner), context.launcher(second)});
}

Kernel kernel_for(const op::ChannelSums& o, Context& context) {
  auto* sums = o.sums.data<double>();
  return reduce({.standard = {.channels = o.channels}, .terms = o.x}, {sums}, {sums + o.channels},
                context);
}

Kernel kernel_for(const op::NormalizeBackwardWeights& o, Context& context) {
  auto* sums = o.sums.data<double>();
  return reduce({.standard = device::Standard::of(o.moments),
                 .terms = o.dy,
                 .x = o.x,
                 .addend = o.pending.addend,
                 .gate = o.pending.gate},
                {sums, o.dbias.data<float>()}, {sums + o.sums.size / 2, o.dweight.data<float>()},
                context);
}

Kernel kernel_for(const op::SumOfSquares& o, Context& context) {
  return reduce({.standard = {.channels = 1}, .terms = o.x}, {}, {o.sum.data<double>()}, context);
}

/// On the GPU, a host address would fault much later, with no hint of where it came from.
void require_on_gpu(const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    if (tensor.size == 0) continue;
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, tensor.data<void>()));
    if (attributes.type != cudaMemoryTypeDevice) {
      throw std::logic_error("a GPU kernel was given a tensor that is not in the GPU's memory");
    }
  }
}

}  // namespace

Kernel compile(const op::Op& operation, Context& context) {
  require_on_gpu(operation.reads());
  require_on_gpu(operation.writes());
  return std::visit([&](const auto& o) { return kernel_for(o, context); }, operation);
}

Kernel reduce(device::PartialSums pass, device::Total first, device::Total second,
              Context& context) {
  constexpr Index kWidestStrip = device::kBlockSize / (2 * device::kLanes);  // a thread a sum
  constexpr Index kPacksPerThread = 8;
  const Index channels = pass.standard.channels;
  const Index period = channels / std::gcd(channels, device::kLanes);
  pass.period = static_cast<int>(period);
  pass.width = static_cast<int>(std::min(period, kWidestStrip));
  const Index wanted = divide_up(pass.terms.packs(), period * pass.height() * kPacksPerThread);
  pass.lines_left = static_cast<int>(std::min(wanted, divide_up(kMostBlocks, pass.strips())));

  const Scratch::Lease scratch = context.workspace().lease(2 * pass.size_of_each_sum(), Type::f64);
  pass.partial = scratch.tensor.data<double>();
  const device::Totals totals{pass.partial, pass.size_of_each_sum() / channels, channels, first,
                              second};
  return in_turn({context.launcher(pass, scratch.owner), context.launcher(totals)});
}

}  // namespace covey::cuda
