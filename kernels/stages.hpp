#pragma once

#include <vector>

#include "kernels/array_ops.hpp"

/// What happens to values on their way from memory into a kernel, and from a kernel to memory.
/// Norms, biases, activations, shortcuts, gates and concatenation are all made of these, so none of
/// them needs a pass over memory of its own. Tensors here have the type of activations or that of
/// parameters.
namespace covey::op {

/// How values lie in memory: a row of channels for each pixel of each sample.
struct Images {
  Index samples = 0, pixels = 1, channels = 1;

  Index rows() const { return samples * pixels; }
  Index size() const { return rows() * channels; }
};

/// Some neighbouring channels of a tensor that has `pitch` of them.
struct Strip {
  Tensor tensor;
  Index pitch = 0;  ///< or zero for the whole tensor, however it is cut into rows
  Range channels;
};

/// Images whose channels are those of some strips, side by side. Without any, they are zeros.
struct Strips {
  Strips() = default;
  Strips(const Tensor& whole);
  Strips(std::vector<Strip> strips) : all(std::move(strips)) {}

  explicit operator bool() const { return !all.empty(); }
  /// Absent unless they are simply one tensor.
  Tensor whole() const { return all.size() == 1 && all[0].pitch == 0 ? all[0].tensor : Tensor{}; }
  /// Some of their `count` channels.
  std::vector<Strip> slice(Range channels, Index count) const;

  std::vector<Strip> all;
};

/// (x - centre) scale + shift. Each of the three is optional, and has a value for each channel, or
/// else for each channel of each sample.
struct Affine {
  Tensor centre, scale, shift;

  explicit operator bool() const { return centre || scale || shift; }
};

/// Each channel's sum of some terms v, and its sum of v times a factor. All three are optional.
struct SumsOf {
  Tensor both;  ///< f64: the first sum of all channels, and then the second
  Tensor terms, products;
};

/// One thing that is done to each value v. In its formula, u is the affine map of `other`.
struct Stage {
  enum class Kind : std::uint8_t {
    affine,    ///< v = affine(v)
    add,       ///< v = v + u
    apply,     ///< v = function(v)
    slope,     ///< v = v function'(u); a closed ReLU gives zero, whatever v is
    store,     ///< y = v, and v goes on as y has rounded it
    sum,       ///< of v and of v u over the batch, or without `other`, of v and of v^2
    sum_each,  ///< the same for each sample, one after another
  };

  Kind kind = Kind::affine;
  Pointwise function;
  Strips other;
  Affine affine;
  Tensor y;
  SumsOf sums;

  bool is_sum() const { return kind == Kind::sum || kind == Kind::sum_each; }
};

using Stages = std::vector<Stage>;
/// Of one prologue, epilogue or Pass.
inline constexpr std::size_t kMostStages = 8;

Stage mapping(const Affine& affine);
Stage adding(const Strips& other, const Affine& affine = {});
Stage applying(const Pointwise& function);
Stage sloping(const Pointwise& function, const Strips& at, const Affine& affine = {});
Stage storing(const Tensor& y);
Stage summing(const SumsOf& sums, const Strips& factor = {}, const Affine& affine = {});
Stage summing_each(const SumsOf& sums, const Strips& factor = {}, const Affine& affine = {});

bool has_sums(const Stages& stages);

/// What a kernel reads. It may load a pixel several times, so a prologue has no sums. One that
/// stores needs a kernel that loads every pixel.
struct Input {
  Input() = default;
  Input(const Tensor& plain) : stored(plain) {}
  Input(Strips from, Stages stages) : stored(std::move(from)), prologue(std::move(stages)) {}

  /// Absent unless it is simply one tensor.
  Tensor plain() const { return prologue.empty() ? stored.whole() : Tensor{}; }

  Strips stored;
  Stages prologue;
};

/// What becomes of a kernel's results. They are stored at least once.
struct Output {
  Output() = default;
  /// Adds the bias first, if there is one.
  Output(const Tensor& y, const Tensor& bias = {});
  Output(Stages stages) : epilogue(std::move(stages)) {}

  /// Absent unless they are simply stored.
  Tensor plain() const { return epilogue.size() == 1 ? epilogue[0].y : Tensor{}; }

  Stages epilogue;
};

/// Stages without a kernel, which make a pass over memory. It may store over a tensor that it has
/// read by then, and does not read again.
struct Pass {
  Images shape;
  Strips x;
  Stages stages;

  /// Whether it matters how its values are cut into samples, pixels and channels.
  bool minds_shape() const;

  TensorRefs reads() const { return {}; }
  TensorRefs writes() const { return {}; }
};

/// y = x, after a stage that does not mind the shape.
Pass through(const Tensor& x, const Stage& stage, const Tensor& y);
Pass copy(const Tensor& x, const Tensor& y);

}  // namespace covey::op
