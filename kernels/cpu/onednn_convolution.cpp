#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/library_terms.hpp"

namespace covey::cpu {
namespace {

using Layout = dnnl::memory::format_tag;
using Dims = dnnl::memory::dims;
constexpr auto kDirect = dnnl::algorithm::convolution_direct;

using Number = dnnl::memory::data_type;

dnnl::memory::desc images(const op::Sliding& s, const ImageShape& image, Number type) {
  return {dims_of(s, {s.batch, image.channels}, image), type,
          s.is_planar() ? Layout::nhwc : Layout::ndhwc};
}

Layout layout_of_weights(const op::Sliding& s) {
  if (s.is_planar()) return s.groups > 1 ? Layout::gohwi : Layout::ohwi;
  return s.groups > 1 ? Layout::godhwi : Layout::odhwi;
}

/// A convolution in oneDNN's terms. Channels stay last; only weights go into the layout it prefers.
/// Results are float32, and factors may be rounded copies.
struct Description {
  Description(const op::Sliding& s, bool has_bias, const Context& context)
      : factor(context.bf16() != Bf16::none && s.groups == 1 ? Number::bf16 : Number::f32),
        x(images(s, s.in, Number::f32)),
        y(images(s, s.out, Number::f32)),
        x_factor(images(s, s.in, factor)),
        y_factor(images(s, s.out, factor)),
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
    weight_factor = {dims, factor, Layout::any};
    if (has_bias) bias = floats({s.out.channels}, Layout::x);
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    constexpr auto kTraining = dnnl::prop_kind::forward_training;
    return dnnl::convolution_forward::primitive_desc(engine(), kTraining, kDirect, x_factor,
                                                     weight_factor, bias, y, strides, gaps, before,
                                                     after, attributes());
  }

  Number factor;
  dnnl::memory::desc x, y, x_factor, y_factor, weight, any_weight, weight_factor, bias;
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
  const Description d(o.shape, static_cast<bool>(o.bias), context);
  const auto primitive = d.forward();
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  const auto x = kernel.in_layout(d.x_factor, Primitives::bind(d.x, o.x));
  kernel.add(primitive, {{DNNL_ARG_SRC, x},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_BIAS, Primitives::bind(d.bias, o.bias)},
                         {DNNL_ARG_DST, Primitives::bind(d.y, o.y)}});
  // oneDNN's own ReLU would turn NaN into zero, and so hide a run that has diverged.
  return then_combine(kernel, {.x = o.y, .relu = o.relu, .y = o.y}, context);
}

Kernel by_onednn(const op::ConvBackwardData& o, Context& context) {
  const Description d(o.shape, false, context);
  const dnnl::convolution_backward_data::primitive_desc primitive(
      engine(), kDirect, d.x, d.weight_factor, d.y_factor, d.strides, d.gaps, d.before, d.after,
      d.forward(), attributes());
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  const auto dy = kernel.in_layout(d.y_factor, Primitives::bind(d.y, o.dy));
  kernel.add(primitive, {{DNNL_ARG_DIFF_DST, dy},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_DIFF_SRC, Primitives::bind(d.x, o.dx)}});
  return then_combine(kernel, {.x = o.dx, .merge = o.merge, .y = o.dx}, context);
}

Kernel by_onednn(const op::ConvBackwardWeights& o, Context& context) {
  const Description d(o.shape, static_cast<bool>(o.dbias), context);
  const dnnl::convolution_backward_weights::primitive_desc primitive(
      engine(), kDirect, d.x_factor, d.any_weight, d.bias, d.y_factor, d.strides, d.gaps, d.before,
      d.after, d.forward(), attributes());
  Primitives kernel(context);
  const auto dweight = kernel.temporary(primitive.diff_weights_desc());
  const auto x = kernel.in_layout(d.x_factor, Primitives::bind(d.x, o.x));
  const auto dy = kernel.in_layout(d.y_factor, Primitives::bind(d.y, o.dy));
  kernel.add(primitive, {{DNNL_ARG_SRC, x},
                         {DNNL_ARG_DIFF_DST, dy},
                         {DNNL_ARG_DIFF_WEIGHTS, dweight},
                         {DNNL_ARG_DIFF_BIAS, Primitives::bind(d.bias, o.dbias)}});
  kernel.add_reorder(dweight, Primitives::bind(d.weight, o.dweight));
  return kernel;
}

}  // namespace covey::cpu
