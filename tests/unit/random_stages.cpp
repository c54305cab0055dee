#include "tests/unit/random_stages.hpp"

#include <array>

#include "kernels/pointwise.hpp"

namespace covey::test {
namespace {

/// For each channel, or for each channel of each sample.
Tensor some_table(Trial& t, const op::Images& shape) {
  const Index size = (t.between(0, 2) == 0 ? shape.samples : 1) * shape.channels;
  return t.maybe(t.coin() ? t.parameters(size) : t.activations(size));
}

op::Affine some_affine(Trial& t, const op::Images& shape) {
  return {some_table(t, shape), some_table(t, shape), some_table(t, shape)};
}

/// One without jumps or poles, which would make much of a rounding error.
op::Pointwise some_activation(Trial& t) {
  using enum op::Function;
  constexpr std::array kKinds{relu, relu, relu6, leaky_relu, silu, gelu};
  return {kKinds[t.between(0, kKinds.size() - 1)], 0.25};
}

op::Stage some_sum(Trial& t, const op::Images& shape) {
  const bool is_each = t.coin();
  const Index size = (is_each ? shape.samples : 1) * shape.channels;
  op::SumsOf sums{t.noise(2 * size, Type::f64)};
  if (shape.channels >= 8 && t.coin())  // a few sums may all be near zero
    sums = {t.maybe(sums.both), t.parameters(size),
            is_each ? t.activations(size) : t.parameters(size)};
  const auto stage = is_each ? op::summing_each : op::summing;
  if (shape.channels < 8 || t.coin()) return stage(sums, {}, {});
  const op::Strips factor = some_strips(t, shape);
  return stage(sums, factor, some_affine(t, shape));
}

}  // namespace

op::Images images_of(Index batch, const ImageShape& shape) {
  return {batch, shape.pixels(), shape.channels};
}

op::Strips some_strips(Trial& t, const op::Images& shape) {
  if (!t.has_prologues() || t.between(0, 2) > 0) return t.activations(shape.size());
  std::vector<op::Strip> strips;
  for (Index left = shape.channels; left > 0;) {
    const Index count = t.coin() ? left : t.between(1, left), first = t.between(0, 3);
    const Index pitch = first + count + t.between(0, 3);
    strips.push_back({t.activations(shape.rows() * pitch), pitch, {first, first + count}});
    left -= count;
  }
  return strips;
}

op::Stages some_stages(Trial& t, const op::Images& shape, Index most) {
  using Kind = op::Stage::Kind;
  op::Stages stages(t.between(1, most));
  for (op::Stage& stage : stages) {
    stage = {Kind(t.between(0, static_cast<Index>(Kind::slope))), some_activation(t)};
    if (stage.kind == Kind::add || stage.kind == Kind::slope) stage.other = some_strips(t, shape);
    if (stage.kind != Kind::apply) stage.affine = some_affine(t, shape);
  }
  return stages;
}

op::Input some_input(Trial& t, const op::Images& shape) {
  if (!t.has_prologues() || t.coin()) return t.activations(shape.size());
  return {some_strips(t, shape), some_stages(t, shape, 3)};
}

op::Output some_output(Trial& t, const op::Images& shape) {
  op::Stages stages = t.coin() ? some_stages(t, shape, 3) : op::Stages();
  // A square doubles a value's rounding error, which only many values average out.
  const bool is_summed = shape.size() >= 64;
  if (t.between(0, 5) == 0 && is_summed) stages.push_back(some_sum(t, shape));
  stages.push_back(op::storing(t.activations(shape.size())));
  if (t.coin() && is_summed) stages.push_back(some_sum(t, shape));
  return stages;
}

}  // namespace covey::test
