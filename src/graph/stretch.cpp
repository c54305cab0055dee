#include "graph/stretch.hpp"

#include "graph/normalizing.hpp"
#include "graph/sides.hpp"

namespace covey {
namespace {

op::Map::Operand within(const Stretch& stretch, const Term& whole) {
  const op::Along sides = along(whole.form.shape, stretch.axis);
  op::Strides strides{.first = stretch.first * sides.inner};
  strides.append(whole.tensor.size / (sides.length * sides.inner), sides.length * sides.inner);
  strides.append(stretch.count, stretch.step * sides.inner);
  strides.append(sides.inner, 1);
  return {whole.tensor, strides};
}

Term blank(const Term& like, int axis, Index length) {
  Form form = like.form;
  form.shape[axis] = length;
  return {like.call, like.call->tensor(form), form};
}

}  // namespace

Term Stretch::taken_from(const Term& whole) const {
  if (count == whole.form.shape[axis] && step == 1) return whole;
  const Term part = blank(whole, axis, count);
  if (is_strip_of(whole.form)) {
    const op::Strip strip{whole.tensor, whole.form.shape.channels(), {first, first + count}};
    whole.call->emit(op::Pass{
        images_of(*whole.call, part.form.shape), std::vector{strip}, {op::storing(part.tensor)}});
  } else {
    whole.call->emit(op::Map{part.tensor.size, {within(*this, whole)}, {}, {part.tensor}});
  }
  return part;
}

void Stretch::put(const Term& part, const Term& whole) const {
  whole.call->emit(op::Map{part.tensor.size, {{part.tensor}}, {}, within(*this, whole)});
}

Term Stretch::among_zeros(const Term& part, Index length) const {
  if (count == length && step == 1) return part;
  const Term whole = blank(part, axis, length);
  if (count < length) part.call->emit(op::Zero{whole.tensor});
  put(part, whole);
  return whole;
}

}  // namespace covey
