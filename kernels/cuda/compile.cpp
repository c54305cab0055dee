// Binds our own kernels to the operations that they compute.
#include "kernels/cuda/compile.hpp"

#include <numeric>
#include <stdexcept>

namespace covey::cuda {
namespace {

// ---- Element by element

Kernel kernel_for(const op::Zero& o, Context& context) {
  return [y = o.y, stream = context.stream()] {
    if (y.size > 0) check(cudaMemsetAsync(y.data<void>(), 0, y.bytes(), stream));
  };
}

Kernel kernel_for(const op::Combine& o, Context& context) {
  return context.launcher(device::Combine{
      .x = o.x, .addend = o.merge.addend, .gate = o.merge.gate, .relu = o.relu, .y = o.y});
}

Kernel kernel_for(const op::Activate& o, Context& context) {
  return context.launcher(device::Activate{.function = o.function, .x = o.x, .y = o.y});
}

Kernel kernel_for(const op::ActivateBackward& o, Context& context) {
  return context.launcher(
      device::Activate{.function = o.function, .x = o.x, .dy = o.dy, .y = o.dx});
}

Kernel kernel_for(const op::Dropout& o, Context& context) {
  return context.launcher(device::Dropout{.sample_size = o.x.size / o.batch,
                                          .rate = o.rate,
                                          .random = o.random,
                                          .draws = o.draws.data<Draw>(),
                                          .x = o.x,
                                          .y = o.y});
}

Kernel kernel_for(const op::Transpose& o, Context& context) {
  return context.launcher(
      device::Transpose{.rows = o.rows, .columns = o.columns, .x = o.x, .y = o.y});
}

Kernel kernel_for(const op::CopyChannels& o, Context& context) {
  return context.launcher(device::CopyChannels{.pixels = o.pixels,
                                               .count = o.count,
                                               .x_first = o.x_first,
                                               .y_first = o.y_first,
                                               .x_channels = o.x.size / o.pixels,
                                               .y_channels = o.y.size / o.pixels,
                                               .x = o.x,
                                               .y = o.y});
}

// ---- Pooling

Kernel kernel_for(const op::MaxPool& o, Context& context) {
  return context.launcher(
      device::MaxPool{.shape = o.shape, .x = o.x, .y = o.y, .taps = o.taps.data<std::int32_t>()});
}

Kernel kernel_for(const op::MaxPoolBackward& o, Context& context) {
  return context.launcher(device::MaxPoolBackward{.shape = o.shape,
                                                  .taps = o.taps.data<std::int32_t>(),
                                                  .dy = o.dy,
                                                  .gate = o.gate,
                                                  .dx = o.dx});
}

Kernel kernel_for(const op::AveragePool& o, Context& context) {
  return context.launcher(device::AveragePool{.shape = o.shape, .from = o.x, .to = o.y});
}

Kernel kernel_for(const op::AveragePoolBackward& o, Context& context) {
  return context.launcher(
      device::AveragePool{.shape = o.shape, .backward = true, .from = o.dy, .to = o.dx});
}

// ---- Batch normalisation

device::Standard standard(const Tensor& moments) {
  return {moments.data<float>(), moments.size / 2};
}

Kernel kernel_for(const op::ChannelSums& o, Context& context) {
  auto* sums = o.sums.data<double>();
  return reduce({.standard = {.channels = o.channels}, .terms = o.x}, {sums}, {sums + o.channels},
                context);
}

Kernel kernel_for(const op::Moments& o, Context& context) {
  return context.launcher(device::Moments{.channels = o.moments.size / 2,
                                          .count = static_cast<double>(o.count),
                                          .epsilon = o.epsilon,
                                          .momentum = o.momentum,
                                          .sums = o.sums.data<double>(),
                                          .running_mean = o.running_mean.data<float>(),
                                          .running_variance = o.running_variance.data<float>(),
                                          .moments = o.moments.data<float>()});
}

Kernel kernel_for(const op::Normalize& o, Context& context) {
  return context.launcher(device::Normalize{.standard = standard(o.moments),
                                            .weight = o.weight.data<float>(),
                                            .bias = o.bias.data<float>(),
                                            .x = o.x,
                                            .addend = o.addend,
                                            .relu = o.relu,
                                            .y = o.y});
}

Kernel kernel_for(const op::NormalizeBackwardWeights& o, Context& context) {
  auto* sums = o.sums.data<double>();
  return reduce({.standard = standard(o.moments), .terms = o.dy, .x = o.x},
                {sums, o.dbias.data<float>()}, {sums + o.sums.size / 2, o.dweight.data<float>()},
                context);
}

Kernel kernel_for(const op::NormalizeBackwardData& o, Context& context) {
  return context.launcher(
      device::NormalizeBackwardData{.standard = standard(o.moments),
                                    .weight = o.weight.data<float>(),
                                    .sums = o.sums.data<double>(),
                                    .inverse_count = o.sums ? 1 / static_cast<float>(o.count) : 0,
                                    .x = o.x,
                                    .dy = o.dy,
                                    .dx = o.dx});
}

// ---- The two ends of a step

Kernel kernel_for(const op::AssembleBatch& o, Context& context) {
  const Index channels = o.shape.channels;
  std::vector<double> constants(2 * channels);
  for (Index c = 0; c < channels; ++c) {
    constants[c] = 1 / (o.divisor * o.deviation[c]);
    constants[channels + c] = -o.mean[c] / o.deviation[c];
  }
  const auto kept = std::make_shared<Buffer>(
      context.memory().copy_of(std::as_bytes(std::span(constants)), Type::f64));
  const double* scale = kept->tensor().data<double>();
  return context.launcher(device::AssembleBatch{.shape = o.shape,
                                                .pixel_type = o.images.type,
                                                .images = o.images.data<void>(),
                                                .draws = o.draws.data<Draw>(),
                                                .scale = scale,
                                                .shift = scale + channels,
                                                .y = o.y},
                          kept);
}

Kernel kernel_for(const op::CrossEntropy& o, Context& context) {
  return context.launcher(device::CrossEntropy{.batch = o.batch,
                                               .classes = o.logits.size / o.batch,
                                               .smoothing = o.smoothing,
                                               .draws = o.draws.data<Draw>(),
                                               .state = o.state.data<op::StepState>(),
                                               .scores = o.scores.data<double>(),
                                               .logits = o.logits,
                                               .dlogits = o.dlogits});
}

Kernel kernel_for(const op::SumOfSquares& o, Context& context) {
  return reduce({.standard = {.channels = 1}, .terms = o.x}, {}, {o.sum.data<double>()}, context);
}

Kernel kernel_for(const op::Update& o, Context& context) {
  return context.launcher(device::Update{.rule = o.rule,
                                         .size = o.weights.size,
                                         .state = o.state.data<op::StepState>(),
                                         .squared_norm = o.squared_norm.data<double>(),
                                         .gradients = o.gradients.data<float>(),
                                         .weights = o.weights.data<float>(),
                                         .first = o.first.data<float>(),
                                         .second = o.second.data<float>()});
}

// ---- Second derivatives

Kernel kernel_for(const op::ActivateBackwardTangent& o, Context& context) {
  return context.launcher(device::ActivateBackwardTangent{
      .function = o.function, .x = o.x, .tx = o.tx, .dy = o.dy, .tdy = o.tdy, .tdx = o.tdx});
}

Kernel kernel_for(const op::MaxPoolTangent& o, Context& context) {
  return context.launcher(device::MaxPoolTangent{
      .shape = o.shape, .taps = o.taps.data<std::int32_t>(), .tx = o.tx, .ty = o.ty});
}

Kernel kernel_for(const op::CrossEntropyTangent& o, Context& context) {
  return context.launcher(device::CrossEntropyTangent{.batch = o.batch,
                                                      .classes = o.logits.size / o.batch,
                                                      .logits = o.logits,
                                                      .tlogits = o.tlogits,
                                                      .tdlogits = o.tdlogits});
}

Kernel kernel_for(const op::Accumulate& o, Context& context) {
  return context.launcher(
      device::Accumulate{.x = o.x, .addend = o.addend, .sums = o.sums.data<double>()});
}

/// On the GPU, a host address would fault much later, with no hint of where it came from.
void require_on_gpu(const op::Tensors& tensors) {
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
  const auto compile_one = [&](const auto& o) {
    require_on_gpu(o.reads());
    require_on_gpu(o.writes());
    return kernel_for(o, context);
  };
  return std::visit(compile_one, operation);
}

Kernel reduce(device::PartialSums pass, device::Total first, device::Total second,
              Context& context) {
  constexpr Index kWidestStrip = device::kBlockSize / (2 * device::kLanes);  // a thread a sum
  constexpr Index kPacksPerThread = 8;
  constexpr Index kMostBlocks = 1024;  // about as many as a GPU runs at once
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
