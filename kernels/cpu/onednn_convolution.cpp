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
struct Description {
  Description(const op::Sliding& s, Type type, bool has_bias = false)
      : number(type == Type::bf16 ? Number::bf16 : Number::f32),
        x(images(s, s.in, number)),
        y(images(s, s.out, number)),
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
    weight_factor = {dims, number, Layout::any};
    if (has_bias) bias = floats({s.out.channels}, Layout::x);
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    constexpr auto kTraining = dnnl::prop_kind::forward_training;
    return dnnl::convolution_forward::primitive_desc(engine(), kTraining, kDirect, x, weight_factor,
                                                     bias, y, strides, gaps, before, after,
                                                     attributes());
  }

  Number number;
  dnnl::memory::desc x, y, weight, any_weight, weight_factor, bias;
  Dims strides, gaps, before, after;
};

}  // namespace

Kernel by_onednn(const op::Conv& o, Context& context) {
  const Description d(o.shape, o.x.plain().type);
  const auto primitive = d.forward();
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  kernel.add(primitive, {{DNNL_ARG_SRC, Primitives::bind(d.x, o.x.plain())},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_DST, Primitives::bind(d.y, o.y.plain())}});
  return kernel;
}

Kernel by_onednn(const op::ConvBackwardData& o, Context& context) {
  const Description d(o.shape, o.dy.plain().type);
  const dnnl::convolution_backward_data::primitive_desc primitive(
      engine(), kDirect, d.x, d.weight_factor, d.y, d.strides, d.gaps, d.before, d.after,
      d.forward(), attributes());
  Primitives kernel(context);
  const auto weight =
      kernel.in_layout(primitive.weights_desc(), Primitives::bind(d.weight, o.weight));
  kernel.add(primitive, {{DNNL_ARG_DIFF_DST, Primitives::bind(d.y, o.dy.plain())},
                         {DNNL_ARG_WEIGHTS, weight},
                         {DNNL_ARG_DIFF_SRC, Primitives::bind(d.x, o.dx.plain())}});
  return kernel;
}

Kernel by_onednn(const op::ConvBackwardWeights& o, Context& context) {
  const Description d(o.shape, o.x.plain().type, static_cast<bool>(o.dbias));
  const dnnl::convolution_backward_weights::primitive_desc primitive(
      engine(), kDirect, d.x, d.any_weight, d.bias, d.y, d.strides, d.gaps, d.before, d.after,
      d.forward(), attributes());
  Primitives kernel(context);
  const auto dweight = kernel.temporary(primitive.diff_weights_desc());
  kernel.add(primitive, {{DNNL_ARG_SRC, Primitives::bind(d.x, o.x.plain())},
                         {DNNL_ARG_DIFF_DST, Primitives::bind(d.y, o.dy.plain())},
                         {DNNL_ARG_DIFF_WEIGHTS, dweight},
                         {DNNL_ARG_DIFF_BIAS, Primitives::bind(d.bias, o.dbias)}});
  kernel.add_reorder(dweight, Primitives::bind(d.weight, o.dweight));
  return kernel;
}

}  // namespace covey::cpu
