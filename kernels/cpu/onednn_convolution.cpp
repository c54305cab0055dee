#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/onednn.hpp"

namespace covey::cpu {
namespace {

using Layout = dnnl::memory::format_tag;
using Dims = dnnl::memory::dims;
constexpr auto kDirect = dnnl::algorithm::convolution_direct;

/// A convolution in oneDNN's terms. Images stay NHWC; only weights go into the layout it prefers.
struct Description {
  Description(const op::Sliding& s, bool has_bias)
      : x(floats({s.batch, s.in.channels, s.in.height, s.in.width}, Layout::nhwc)),
        y(floats({s.batch, s.out.channels, s.out.height, s.out.width}, Layout::nhwc)),
        strides{s.window.stride.height, s.window.stride.width},
        gaps{s.window.dilation.height - 1, s.window.dilation.width - 1},
        before{s.window.padding.height, s.window.padding.width} {
    const auto [height, width] = s.window.kernel;
    Dims dims{s.out.channels / s.groups, s.in.channels / s.groups, height, width};
    if (s.groups > 1) dims.insert(dims.begin(), s.groups);
    weight = floats(dims, s.groups > 1 ? Layout::gohwi : Layout::ohwi);
    any_weight = floats(dims, Layout::any);
    if (has_bias) bias = floats({s.out.channels}, Layout::x);
    after = {std::max<Index>(0, s.window.row(s.out.height - 1, height - 1) + 1 - s.in.height),
             std::max<Index>(0, s.window.column(s.out.width - 1, width - 1) + 1 - s.in.width)};
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    constexpr auto kTraining = dnnl::prop_kind::forward_training;
    return dnnl::convolution_forward::primitive_desc(engine(), kTraining, kDirect, x, any_weight,
                                                     bias, y, strides, gaps, before, after,
                                                     attributes());
  }

  dnnl::memory::desc x, y, weight, any_weight, bias;
  Dims strides, gaps, before, after;
};

/// Runs `kernel`, and then, unless it would change nothing, a pass over its output.
Kernel then_combine(const Kernel& kernel, const op::Combine& pass, Context& context) {
  if (!pass.merge.addend && !pass.merge.gate && !pass.relu) return kernel;
  return [kernel, combine = compile(pass, context)] {
    kernel();
    combine();
  };
}

}  // namespace

Kernel by_onednn(const op::Conv& o, Context& context) {
  const Description d(o.shape, static_cast<bool>(o.bias));
  const auto primitive = d.forward();
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  kernel.add(primitive, {{DNNL_ARG_SRC, Primitives::bind(d.x, o.x)},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_BIAS, Primitives::bind(d.bias, o.bias)},
                         {DNNL_ARG_DST, Primitives::bind(d.y, o.y)}});
  // oneDNN's own ReLU would turn NaN into zero, and so hide a run that has diverged.
  return then_combine(kernel, {.x = o.y, .relu = o.relu, .y = o.y}, context);
}

Kernel by_onednn(const op::ConvBackwardData& o, Context& context) {
  const Description d(o.shape, false);
  const dnnl::convolution_backward_data::primitive_desc primitive(
      engine(), kDirect, d.x, d.any_weight, d.y, d.strides, d.gaps, d.before, d.after, d.forward(),
      attributes());
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  kernel.add(primitive, {{DNNL_ARG_DIFF_DST, Primitives::bind(d.y, o.dy)},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_DIFF_SRC, Primitives::bind(d.x, o.dx)}});
  return then_combine(kernel, {.x = o.dx, .merge = o.merge, .y = o.dx}, context);
}

Kernel by_onednn(const op::ConvBackwardWeights& o, Context& context) {
  const Description d(o.shape, static_cast<bool>(o.dbias));
  const dnnl::convolution_backward_weights::primitive_desc primitive(
      engine(), kDirect, d.x, d.any_weight, d.bias, d.y, d.strides, d.gaps, d.before, d.after,
      d.forward(), attributes());
  Primitives kernel(context);
  const auto dweight = kernel.temporary(primitive.diff_weights_desc());
  kernel.add(primitive, {{DNNL_ARG_SRC, Primitives::bind(d.x, o.x)},
                         {DNNL_ARG_DIFF_DST, Primitives::bind(d.y, o.dy)},
                         {DNNL_ARG_DIFF_WEIGHTS, dweight},
                         {DNNL_ARG_DIFF_BIAS, Primitives::bind(d.bias, o.dbias)}});
  kernel.add_reorder(dweight, Primitives::bind(d.weight, o.dweight));
  return kernel;
}

}  // namespace covey::cpu
