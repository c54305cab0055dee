#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/draw.hpp"
#include "base/image_shape.hpp"
#include "base/random.hpp"
#include "kernels/array_ops.hpp"
#include "kernels/sample_ops.hpp"
#include "kernels/tensor.hpp"
#include "kernels/update_rule.hpp"

/// Everything that a backend computes. An operation has fixed shapes and is bound to its tensors.
///
/// Channels come last. `x` is an input, `y` an output, and `dx` the loss's gradient with respect to
/// `x`; these have the backend's activation type. Weights, their gradients and batch-norm moments
/// have its parameter type. Sums are f64. Outputs are overwritten, never added to, and overlap no
/// input unless that is stated. A backend is never given an empty batch.
namespace covey::op {

// ---- Element by element

/// y = 0, of any type.
struct Zero {
  Tensor y;

  TensorRefs reads() const { return {}; }
  TensorRefs writes() const { return {y}; }
};

/// What happens to a gradient on its way to memory. Both tensors are optional.
struct Merge {
  Tensor addend;  ///< is added: the gradient that came along other paths
  Tensor gate;    ///< the sum is kept only where this is positive: the output of a ReLU
};

/// y = x, merged, then rectified if `relu`. It serves parameters too, and y may be x or the addend.
struct Combine {
  Tensor x;
  Merge merge;
  bool relu = false;
  Tensor y;

  TensorRefs reads() const { return {x, merge.addend, merge.gate}; }
  TensorRefs writes() const { return {y}; }
};

/// y = function(x)
struct Activate {
  Pointwise function;
  Tensor x, y;

  TensorRefs reads() const { return {x}; }
  TensorRefs writes() const { return {y}; }
};

/// dx = dy function'(x). dx may be dy.
struct ActivateBackward {
  Pointwise function;
  Tensor x, dy, dx;

  TensorRefs reads() const { return {x, dy}; }
  TensorRefs writes() const { return {dx}; }
};

/// Zeroes element i of a sample if `random.branch(its position).uniform(i) < rate`, and divides the
/// others by 1 - rate. The same operation takes gradients back.
struct Dropout {
  Index batch = 0;
  double rate = 0;
  Random random{0, Purpose::dropout};
  Tensor draws;  ///< a Draw for each sample
  Tensor x, y;

  TensorRefs reads() const { return {draws, x}; }
  TensorRefs writes() const { return {y}; }
};

// ---- Rearranging

/// Makes each pixel of y a weighted sum of pixels of x, along one axis after another. The table has
/// a line for each slice of y, then for each row and each column. Line i has the entries from
/// `starts[i]` up to `starts[i + 1]`, which may be none: places on that axis of x, and weights.
struct Resample {
  Index batch = 0;
  ImageShape in, out;
  Tensor starts, sources;  ///< i32
  Tensor weights;          ///< f64
  Tensor x, y;

  TensorRefs reads() const { return {starts, sources, weights, x}; }
  TensorRefs writes() const { return {y}; }
};

/// Moves each image by its own affine map. `maps` has (a, b, c) for its rows and then for its
/// columns: the pixel of y at (i, j) from the centre is x's at a i + b j + c times the side, from
/// the centre.
struct Warp {
  /// What lies outside: zeros, the edge, the image mirrored with its edge, or its other end.
  enum class Fill : std::uint8_t { constant, nearest, reflect, wrap };

  Index batch = 0;
  ImageShape image;
  Fill fill = Fill::constant;
  bool is_linear = false;      ///< or else it takes the nearest pixel
  bool is_transposed = false;  ///< then it makes the input's gradient of the output's
  Tensor maps, x, y;

  TensorRefs reads() const { return {maps, x}; }
  TensorRefs writes() const { return {y}; }
};

// ---- Convolution. Weights are (out channels, the kernel's sides, in channels / groups).

struct Sliding {
  Index batch = 0;
  ImageShape in, out;
  Window window;
  Index groups = 1;

  /// Whether it has nothing to do along the depth, as with all images and series.
  bool is_planar() const {
    return in.depth == 1 && out.depth == 1 && window.kernel.depth == 1 && window.padding.depth == 0;
  }
};

/// y = conv(x, weight) + bias, rectified if `relu`. The bias is optional.
struct Conv {
  Sliding shape;
  Tensor x, weight, bias;
  bool relu = false;
  Tensor y;

  TensorRefs reads() const { return {x, weight, bias}; }
  TensorRefs writes() const { return {y}; }
};

struct ConvBackwardData {
  Sliding shape;
  Tensor dy, weight;
  Merge merge;
  Tensor dx;

  TensorRefs reads() const { return {dy, weight, merge.addend, merge.gate}; }
  TensorRefs writes() const { return {dx}; }
};

/// `dbias` is optional.
struct ConvBackwardWeights {
  Sliding shape;
  Tensor x, dy, dweight, dbias;

  TensorRefs reads() const { return {x, dy}; }
  TensorRefs writes() const { return {dweight, dbias}; }
};

// ---- Dense layers, as convolutions but with weights (out, in).

struct Product {
  Index batch = 0, in = 0, out = 0;
};

struct Dense {
  Product shape;
  Tensor x, weight, bias;
  bool relu = false;
  Tensor y;

  TensorRefs reads() const { return {x, weight, bias}; }
  TensorRefs writes() const { return {y}; }
};

struct DenseBackwardData {
  Product shape;
  Tensor dy, weight;
  Merge merge;
  Tensor dx;

  TensorRefs reads() const { return {dy, weight, merge.addend, merge.gate}; }
  TensorRefs writes() const { return {dx}; }
};

struct DenseBackwardWeights {
  Product shape;
  Tensor x, dy, dweight, dbias;

  TensorRefs reads() const { return {x, dy}; }
  TensorRefs writes() const { return {dweight, dbias}; }
};

// ---- Pooling. Windows are not dilated, and each holds at least one pixel of the image.

/// `taps` (i32, shaped as y) gets the place of the first largest element within its window.
struct MaxPool {
  Sliding shape;
  Tensor x, y, taps;

  TensorRefs reads() const { return {x}; }
  TensorRefs writes() const { return {y, taps}; }
};

/// If there is a `gate` (shaped as dy), dy counts only where it is positive.
struct MaxPoolBackward {
  Sliding shape;
  Tensor dy, taps, gate, dx;

  TensorRefs reads() const { return {dy, taps, gate}; }
  TensorRefs writes() const { return {dx}; }
};

/// Padding counts as zeros.
struct AveragePool {
  Sliding shape;
  Tensor x, y;

  TensorRefs reads() const { return {x}; }
  TensorRefs writes() const { return {y}; }
};

struct AveragePoolBackward {
  Sliding shape;
  Tensor dy, dx;

  TensorRefs reads() const { return {dy}; }
  TensorRefs writes() const { return {dx}; }
};

// ---- Batch normalisation, cut where the ranks add up their `sums`. `moments` holds each channel's
// mean and then each channel's 1 / sqrt(variance + epsilon); z = (x - mean) times that.

/// `sums` = each channel's sum of x, then each channel's sum of x^2.
struct ChannelSums {
  Index channels = 0;
  Tensor x, sums;

  TensorRefs reads() const { return {x}; }
  TensorRefs writes() const { return {sums}; }
};

/// Takes the moments from `sums` over `count` values a channel, and moves the running statistics
/// towards them. Without sums, takes the running statistics.
struct Moments {
  Index count = 0;
  double epsilon = 0, momentum = 0;
  Tensor sums, running_mean, running_variance, moments;
  /// The running variance follows the sum of squares over the count less this, if anything is left.
  Index correction = 1;

  TensorRefs reads() const { return {sums, running_mean, running_variance}; }
  TensorRefs writes() const { return {moments, running_mean, running_variance}; }
};

/// y = weight z + bias + addend, rectified if `relu`. The addend is optional.
struct Normalize {
  Tensor x, moments, weight, bias, addend;
  bool relu = false;
  Tensor y;
  std::optional<Pointwise> activation;  ///< comes last; see NormFusions

  TensorRefs reads() const { return {x, moments, weight, bias, addend}; }
  TensorRefs writes() const { return {y}; }
};

/// `sums` = each channel's sum of dy, then of dy z. They are also dbias and dweight.
struct NormalizeBackwardWeights {
  /// If this `dy` is present, the outer one is first written: dy function'(weight z + bias).
  struct Activation {
    Pointwise function;
    Tensor weight, bias, dy;
  };

  Tensor x, dy, moments, sums, dweight, dbias;
  Activation after;  ///< see NormFusions
  Merge pending;     ///< likewise; it is first applied to dy, in place

  TensorRefs reads() const {
    return {x,          after.dy ? after.dy : dy, moments,     after.weight,
            after.bias, pending.addend,           pending.gate};
  }
  TensorRefs writes() const {
    return {sums, dweight, dbias, after.dy || pending.addend || pending.gate ? dy : after.dy};
  }
};

/// dx = weight / deviation * (dy - mean of dy - z * mean of dy z), with the means from `sums` over
/// `count` values. Without sums the moments are constants, and both means are left out. dx may be
/// dy.
struct NormalizeBackwardData {
  Index count = 0;
  Tensor x, dy, moments, weight, sums, dx;

  TensorRefs reads() const { return {x, dy, moments, weight, sums}; }
  TensorRefs writes() const { return {dx}; }
};

// ---- Normalisation within samples

/// Each of `samples` splits its channels into equal groups. A set is one group of all its pixels.
struct Sets {
  Index samples = 0, pixels = 0, channels = 0, groups = 1;

  COVEY_PORTABLE Index count() const { return samples * groups; }
  COVEY_PORTABLE Index width() const { return channels / groups; }
};

/// `means` (f64) gets two values a set: the mean of x, and the mean of x factor.
struct SetMeans {
  Sets sets;
  Tensor x, factor, means;

  TensorRefs reads() const { return {x, factor}; }
  TensorRefs writes() const { return {means}; }
};

/// y = (x - the first of its set's `means` - z times the second) / sqrt(variance + epsilon). The
/// variance is that of some tensor whose SetMeans with itself are `moments`. x or z may be absent.
/// With z it is the derivative of what it is without.
struct Standardize {
  Sets sets;
  double epsilon = 0;
  Tensor moments, means, x, z, y;

  TensorRefs reads() const { return {moments, means, x, z}; }
  TensorRefs writes() const { return {y}; }
};

// ---- The update

/// `sum` (one f64) = the sum of the squares of parameters x.
struct SumOfSquares {
  Tensor x, sum;

  TensorRefs reads() const { return {x}; }
  TensorRefs writes() const { return {sum}; }
};

/// Adds the gradient of l1 |w| + l2 w^2, which is zero where the weight is.
struct Penalize {
  double l1 = 0, l2 = 0;
  Tensor weights, gradients;

  TensorRefs reads() const { return {weights, gradients}; }
  TensorRefs writes() const { return {gradients}; }
};

/// One step of the rule's optimiser. If it clips norms, gradients are first multiplied by
/// min(1, clip_norm / (sqrt(squared_norm) + 1e-6)). It is given the slots that the rule keeps.
/// LAMB leaves the weights to a TrustedStep, and replaces the gradients by its direction.
struct Update {
  UpdateRule rule;
  Tensor pace, squared_norm, gradients, weights, momenta, squares, extras;
  /// Other ranks' gradients, to be added first. Only a backend on the host is given any.
  Tensors more_gradients;

  TensorRefs reads() const {
    TensorRefs all{pace, squared_norm, gradients, weights, momenta, squares, extras};
    for (const Tensor& more : more_gradients) all.emplace_back(more);
    return all;
  }
  TensorRefs writes() const {
    return {rule.optimizer == Optimizer::lamb ? gradients : weights, momenta, squares, extras};
  }
};

/// Moves the averages towards the weights, and may put them in their place, as the Pace says.
struct AverageWeights {
  Tensor pace, weights, averages;

  TensorRefs reads() const { return {pace, weights, averages}; }
  TensorRefs writes() const { return {averages, weights}; }
};

/// LAMB's step: weights -= rate direction |w| / |d|. `squared_norms` (f64) are those of the whole
/// tensors w and d of which these are parts. If either is zero, their ratio counts as 1.
struct TrustedStep {
  Tensor pace, squared_norms, direction, weights;

  TensorRefs reads() const { return {pace, squared_norms, direction, weights}; }
  TensorRefs writes() const { return {weights}; }
};

// ---- Second derivatives. `tx` is the tangent of x: its rate of change as the weights move in some
// direction. The tangents of all other operations are sums of the operations above.

/// ty = the elements of tx at the `taps` that MaxPool chose.
struct MaxPoolTangent {
  Sliding shape;
  Tensor tx, taps, ty;

  TensorRefs reads() const { return {tx, taps}; }
  TensorRefs writes() const { return {ty}; }
};

/// Adds parameters x and the optional addend to `sums` (f64).
struct Accumulate {
  Tensor x, addend, sums;

  TensorRefs reads() const { return {x, addend, sums}; }
  TensorRefs writes() const { return {sums}; }
};

using AnyOp =
    std::variant<Zero, Combine, Map, Reduce, MatMul, Gather, Scatter, Noise, Activate,
                 ActivateBackward, Dropout, Conv, ConvBackwardData, ConvBackwardWeights, Dense,
                 DenseBackwardData, DenseBackwardWeights, MaxPool, MaxPoolBackward, AveragePool,
                 AveragePoolBackward, ChannelSums, Moments, Normalize, NormalizeBackwardWeights,
                 NormalizeBackwardData, AssembleBatch, AssembleTargets, Overlaps, SumRuns, Loss,
                 SumOfSquares, Penalize, Update, AverageWeights, MaxPoolTangent, Accumulate,
                 Resample, SetMeans, Standardize, TrustedStep, Warp>;

/// A class, so that headers can name it without including this one.
struct Op : AnyOp {
  using AnyOp::AnyOp;

  Tensors reads() const;
  Tensors writes() const;
  /// Has it use the same places in the block `to` wherever it used the block `from`.
  void redirect(const Block* from, const Block* to);
};

}  // namespace covey::op
