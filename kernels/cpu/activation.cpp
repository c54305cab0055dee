#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/onednn.hpp"

namespace covey::cpu {
namespace {

/// An activation in oneDNN's terms, where SiLU is swish with a factor of one.
struct Description {
  Description(Activation function, Index size)
      : values(floats({size}, dnnl::memory::format_tag::x)),
        factor(function == Activation::silu ? 1 : 0) {
    switch (function) {
      case Activation::gelu: algorithm = dnnl::algorithm::eltwise_gelu_erf; break;
      case Activation::silu: algorithm = dnnl::algorithm::eltwise_swish; break;
      case Activation::tanh: algorithm = dnnl::algorithm::eltwise_tanh; break;
      case Activation::sigmoid: algorithm = dnnl::algorithm::eltwise_logistic; break;
      case Activation::relu: algorithm = dnnl::algorithm::eltwise_relu; break;
      case Activation::none: break;
    }
  }

  dnnl::eltwise_forward::primitive_desc forward() const {
    constexpr auto kTraining = dnnl::prop_kind::forward_training;
    return {engine(), kTraining, algorithm, values, values, factor, 0.0F, attributes()};
  }

  dnnl::memory::desc values;
  float factor;
  dnnl::algorithm algorithm = dnnl::algorithm::undef;
};

}  // namespace

Kernel compile(const op::Activate& o, Context& context) {
  // Ours lets NaN through.
  if (o.function == Activation::relu)
    return compile(op::Combine{.x = o.x, .relu = true, .y = o.y}, context);
  const Description d(o.function, o.x.size);
  Primitives kernel(context);
  kernel.add(d.forward(), {{DNNL_ARG_SRC, Primitives::bind(d.values, o.x)},
                           {DNNL_ARG_DST, Primitives::bind(d.values, o.y)}});
  return kernel;
}

Kernel compile(const op::ActivateBackward& o, Context& context) {
  const Description d(o.function, o.x.size);
  const dnnl::eltwise_backward::primitive_desc primitive(engine(), d.algorithm, d.values, d.values,
                                                         d.values, d.factor, 0.0F, d.forward(),
                                                         attributes());
  Primitives kernel(context);
  kernel.add(primitive, {{DNNL_ARG_SRC, Primitives::bind(d.values, o.x)},
                         {DNNL_ARG_DIFF_DST, Primitives::bind(d.values, o.dy)},
                         {DNNL_ARG_DIFF_SRC, Primitives::bind(d.values, o.dx)}});
  return kernel;
}

}  // namespace covey::cpu
