#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/library_terms.hpp"

namespace covey::cpu {
namespace {

using Layout = dnnl::memory::format_tag;
using Dims = dnnl::memory::dims;
constexpr auto kDirect = dnnl::algorithm::convolution_direct;

dnnl::memory::desc images(const op::Sliding& s, const ImageShape& image) {
  return floats(dims_of(s, {s.batch, image.channels}, image),
                s.is_planar() ? Layout::nhwc : Layout::ndhwc);
}

Layout layout_of_weights(const op::Sliding& s) {
  if (s.is_planar()) return s.groups > 1 ? Layout::gohwi : Layout::ohwi;
  return s.groups > 1 ? Layout::godhwi : Layout::odhwi;
}

/// A convolution in oneDNN's terms. Channels stay last; only weights go into the layout it prefers.
struct Description {
  Description(const op::Sliding& s, bool has_bias)
      : x(images(s, s.in)),
        y(images(s, s.out)),
        strides(dims_of(s, {}, s.window.stride)),
        gaps(dims_of(s, {}, s.window.dilation)),
        before(dims_of(s, {}, s.window.padding)),
        after(dims_of(s, {}, overhang(s))) {
    for (auto& gap : gaps) --gap;
    for (auto& padding : after) padding = std::max<Index>(0, padding);
    Dims dims = dims_of(s, {s.out.channels / s.groups, s.in.channels / s.groups}, s.window.kernel);
    if (s.groups > 1) dims.insert(dims.begin(), s.groups);
    weight = floats(dims, layout_of_weights(s));
    any_weight = floats(dims, Layout::any);
    if (has_bias) bias = floats({s.out.channels}, Layout::x);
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
