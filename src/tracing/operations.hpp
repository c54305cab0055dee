/// Operations on Values, with NumPy's and PyTorch's meanings. Axes count the batch's too, and may
/// be negative. Operands are broadcast, and each may be a constant, a weight or computed.
#pragma once

#include <string_view>

#include "tracing/tracer.hpp"

namespace covey::tracing {

using Margins = std::vector<ImportedLayer::Ends>;
using Optional = std::optional<Value>;

// Views, which move nothing until a layer needs it.

/// One side may be -1.
Value reshape(const Value& x, Dims dims);
Value transpose(const Value& x, const Dims& order);
Value move_axis(const Value& x, Index from, Index to);
Value broadcast(const Value& x, const Dims& dims);
/// x's sides, as a constant.
Value shape_of(const Value& x);

// Element by element. Truth is 0 or 1.

/// One of docs/models.md's activations. Only `leaky_relu` takes the slope.
Value activate(std::string_view activation, const Value& x, double slope = 0);
/// The square root with a slope of 0 at 0, as a norm has it.
Value guarded_root(const Value& x);
Value operator+(const Value& x, const Value& y);
Value operator-(const Value& x, const Value& y);
Value operator*(const Value& x, const Value& y);
Value operator/(const Value& x, const Value& y);
/// The same, but exact for a plain divisor too, where `/` multiplies by its reciprocal.
Value quotient(const Value& x, const Value& y);
inline Value operator-(const Value& x) { return 0 - x; }
Value maximum(const Value& x, const Value& y);
Value minimum(const Value& x, const Value& y);
Value power(const Value& x, const Value& y);
Value less(const Value& x, const Value& y);
Value equal(const Value& x, const Value& y);
Value where(const Value& condition, const Value& yes, const Value& no);
Value clip(const Value& x, const Optional& low, const Optional& high);
Value stop_gradient(const Value& x);

// Along axes.

enum class Reduction : std::uint8_t { sum, mean, max, min };
/// Sums and means may include the batch.
Value reduce(Reduction how, const Value& x, const Dims& axes, bool keep_axes = false);
Value softmax(const Value& x, Index axis);
Value log_softmax(const Value& x, Index axis);
/// `count` places that x has, from `first` on. The step may be negative.
Value slice(const Value& x, Index axis, Index first, Index count, Index step = 1);
Value concat(const Values& parts, Index axis);
/// NumPy's `take`.
Value gather(const Value& x, const Value& indices, Index axis);
/// With margins for each axis, of which negative ones crop. The modes are those of the layer `pad`.
Value pad(const Value& x, const Margins& margins, const std::string& mode = "constant",
          const Value& filling = 0);

// Products.

Value matmul(const Value& x, const Value& y);
/// The weight is (outputs, inputs).
Value linear(const Value& x, const Value& weight, const Optional& bias = {});
/// Of one or two operands, as in "bqhd,bkhd->bhqk".
Value einsum(std::string_view equation, const Values& operands);

// On images of (batch, channels, sides...), with PyTorch's weights. The attributes are those of the
// layers in docs/models.md, less what the weights tell.

Value convolution(const Value& x, const Value& weight, const Optional& bias, Attributes attributes);
Value transposed_convolution(const Value& x, const Value& weight, const Optional& bias,
                             Attributes attributes);
/// A `max_pool` or an `avg_pool`.
Value pool(const std::string& type, const Value& x, Attributes attributes);
/// With a scale for each of x's axes, or else to the sides in the constant `sizes`.
Value resize(const Value& x, const std::vector<double>& scales, Attributes attributes);
Value resize_to(const Value& x, const Value& sizes, Attributes attributes);
/// With six coefficients for each sample.
Value warp(const Value& x, const Value& coefficients, Attributes attributes);

// Norms. All but `layer_norm` have their channels as axis 1.

struct Affine {
  Optional weight, bias;
};
Value batch_norm(const Value& x, const Affine& affine, const Value& mean, const Value& variance,
                 Attributes attributes);
Value group_norm(const Value& x, Index groups, const Affine& affine, double epsilon);
/// Over all axes from `first` on.
Value layer_norm(const Value& x, Index first, const Affine& affine, double epsilon);
/// With a mean of 0 and a variance of 1 along these axes.
Value standardize(const Value& x, const Dims& axes, double epsilon);

// Chance.

/// Only in training. One draw holds along the `shared` axes.
Value dropout(const Value& x, double rate, const Dims& shared = {});
/// "uniform" from 0 to 1, or "normal", in evaluation too. The first side must be the batch. A mask
/// that is made of it and multiplied in becomes a dropout.
Value random(Tracer& tracer, const std::string& distribution, const Dims& dims);

}  // namespace covey::tracing
