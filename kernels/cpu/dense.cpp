#include <oneapi/dnnl/dnnl.h>

#include "base/error.hpp"
#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {
namespace {

/// A row-major matrix as BLAS takes it.
struct Operand {
  const Tensor& values;
  Index columns;
  char transposed = 'N';
};

/// c = a b + keep c. On these thin shapes sgemm beats the matmul primitive.
void multiply(const Operand& a, const Operand& b, float keep, const Operand& c) {
  const Index rows = c.values.size / c.columns;
  if (dnnl_sgemm(a.transposed, b.transposed, rows, c.columns, a.values.size / rows, 1,
                 a.values.data<float>(), a.columns, b.values.data<float>(), b.columns, keep,
                 c.values.data<float>(), c.columns) != dnnl_success) {
    fail("oneDNN could not multiply two matrices");
  }
}

}  // namespace

Kernel compile(const op::Dense& o, Context& context) {
  const Kernel rectify = compile(op::Combine{.x = o.y, .relu = true, .y = o.y}, context);
  return [o, rectify] {
    const auto [batch, in, out] = o.shape;
    for (Index n = 0; o.bias && n < batch; ++n) {
      std::copy_n(o.bias.data<float>(), out, o.y.data<float>() + n * out);
    }
    multiply({o.x, in}, {o.weight, in, 'T'}, o.bias ? 1 : 0, {o.y, out});
    if (o.relu) rectify();
  };
}

Kernel compile(const op::DenseBackwardData& o, Context& context) {
  const auto product = [o] {
    multiply({o.dy, o.shape.out}, {o.weight, o.shape.in}, 0, {o.dx, o.shape.in});
  };
  return then_merge(product, o.merge, o.dx, context);
}

Kernel compile(const op::DenseBackwardWeights& o, Context& /*context*/) {
  return [o] {
    const auto [batch, in, out] = o.shape;
    multiply({o.dy, out, 'T'}, {o.x, in}, 0, {o.dweight, in});
    if (!o.dbias) return;
    auto* dbias = o.dbias.data<float>();
    std::fill_n(dbias, out, 0.0F);
    for (Index n = 0; n < batch; ++n) {
      const float* dy = o.dy.data<float>() + n * out;
      for (Index unit = 0; unit < out; ++unit) dbias[unit] += dy[unit];
    }
  };
}

}  // namespace covey::cpu
