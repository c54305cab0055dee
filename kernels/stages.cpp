#include "kernels/stages.hpp"

#include <algorithm>

namespace covey::op {

Strips::Strips(const Tensor& whole) {
  if (whole) all.push_back({whole});
}

std::vector<Strip> Strips::slice(Range channels, Index count) const {
  std::vector<Strip> some;
  Index first = 0;
  for (Strip strip : all) {
    if (strip.pitch == 0) strip = {strip.tensor, count, {0, count}};
    const Index size = strip.channels.size(), own = strip.channels.begin;
    strip.channels = {own + std::max<Index>(0, channels.begin - first),
                      own + std::min(size, channels.end - first)};
    if (strip.channels.size() > 0) some.push_back(strip);
    first += size;
  }
  return some;
}

Stage mapping(const Affine& affine) { return {.affine = affine}; }

Stage adding(const Strips& other, const Affine& affine) {
  return {.kind = Stage::Kind::add, .other = other, .affine = affine};
}

Stage applying(const Pointwise& function) { return {Stage::Kind::apply, function}; }

Stage sloping(const Pointwise& function, const Strips& at, const Affine& affine) {
  return {Stage::Kind::slope, function, at, affine};
}

Stage storing(const Tensor& y) { return {.kind = Stage::Kind::store, .y = y}; }

Stage summing(const SumsOf& sums, const Strips& factor, const Affine& affine) {
  return {.kind = Stage::Kind::sum, .other = factor, .affine = affine, .sums = sums};
}

Stage summing_each(const SumsOf& sums, const Strips& factor, const Affine& affine) {
  return {.kind = Stage::Kind::sum_each, .other = factor, .affine = affine, .sums = sums};
}

bool has_sums(const Stages& stages) { return std::ranges::any_of(stages, &Stage::is_sum); }

Output::Output(const Tensor& y, const Tensor& bias) {
  if (bias) epilogue.push_back(mapping({.shift = bias}));
  epilogue.push_back(storing(y));
}

bool Pass::minds_shape() const {
  const auto is_cut = [](const Strips& strips) { return strips && !strips.whole(); };
  return is_cut(x) || std::ranges::any_of(stages, [&](const Stage& stage) {
           return stage.affine || stage.is_sum() || is_cut(stage.other);
         });
}

Pass through(const Tensor& x, const Stage& stage, const Tensor& y) {
  return {{y.size}, x, {stage, storing(y)}};
}

Pass copy(const Tensor& x, const Tensor& y) { return {{y.size}, x, {storing(y)}}; }

}  // namespace covey::op
