#include "graph/term.hpp"

#include <algorithm>

#include "graph/normalizing.hpp"

// Which kernels are emitted depends on the forms alone, never on the number of samples. So all
// ranks round alike, and reach their sums in the same order.
namespace covey {
namespace {

using Kind = op::Step::Kind;

Shape strides_of(const Shape& shape) {
  Shape strides = Shape::filled(shape.rank(), 1);
  for (int axis = shape.rank() - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

op::Map::Operand seen_as(const Term& term, const Form& wider) {
  if (term.form.is_shared == wider.is_shared && term.form.shape.size() == wider.shape.size())
    return {term.tensor};
  const Shape own = term.form.shape.widened(wider.shape.rank()), steps = strides_of(own);
  op::Strides strides;
  strides.append(wider.is_shared ? 1 : term.call->batch.samples,
                 term.form.is_shared ? 0 : own.size());
  for (int axis = 0; axis < own.rank(); ++axis)
    strides.append(wider.shape[axis], own[axis] > 1 ? steps[axis] : 0);
  return {term.tensor, strides};
}

Term mapped(const Call& call, const Form& form, std::vector<op::Map::Operand> inputs,
            std::vector<op::Step> steps) {
  const Tensor y = call.tensor(form);
  return {&call, call.emit(op::Map{y.size, std::move(inputs), std::move(steps), {y}}), form};
}

/// One step on operands, of which the first is present.
Term stepped(op::Step step, std::vector<Term> operands) {
  Form form = operands.front().form;
  for (Term& term : operands) {
    if (!term) term = operands.front().number(0);
    form = {broadcast(form.shape, term.form.shape).value(), form.is_shared && term.form.is_shared};
  }
  std::vector<op::Map::Operand> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(),
                         [&](const Term& term) { return seen_as(term, form); });
  step.b = operands.size() > 1 ? 1 : 0;
  step.c = operands.size() > 2 ? 2 : 0;
  return mapped(*operands.front().call, form, std::move(inputs), {step});
}

/// Whether a term has one value for each channel of the `images`, and so can be a part of a stage.
bool is_by_channel(const Term& term, const Form& images) {
  const Shape &own = term.form.shape, &shape = images.shape;
  return term && !images.is_shared && own.rank() > 0 && own.rank() <= shape.rank() &&
         shape.pixels() > 1 && shape.channels() >= kLeastChannelsForStages && own.pixels() == 1 &&
         own.channels() == shape.channels();
}

/// x may be absent.
Term affine_of(const Term& x, const op::Affine& affine) {
  const Tensor y = x.call->tensor(x.form);
  x.call->emit(
      op::Pass{images_of(*x.call, x.form.shape), x.tensor, {op::mapping(affine), op::storing(y)}});
  return {x.call, y, x.form};
}

/// Each run of neighbouring axes takes one kernel.
Term reduced(Term x, const Axes& axes, op::Reduce::Kind kind) {
  for (int end = x.form.shape.rank(); end > 0; --end) {
    Form form = x.form;
    op::Along along;
    for (int axis = end; axis < form.shape.rank(); ++axis) along.inner *= form.shape[axis];
    for (; end > 0 && (axes[end - 1] || form.shape[end - 1] == 1); --end)
      along.length *= std::exchange(form.shape[end - 1], 1);
    const Tensor y = along.length > 1 && x ? x.call->tensor(form) : x.tensor;
    along.outer = y.size / along.inner;
    if (kind == op::Reduce::Kind::sum && x && is_by_channel({x.call, y, form}, x.form)) {
      x.call->emit(
          op::Pass{images_of(*x.call, x.form.shape), x.tensor, {op::summing_each({.terms = y})}});
    } else if (along.length > 1 && x) {
      x.call->emit(op::Reduce{kind, along, x.tensor, {}, y});
    }
    x = {x.call, y, form};
  }
  return x;
}

}  // namespace

std::optional<Shape> broadcast(const Shape& one, const Shape& other) {
  Shape both = one.widened(other.rank());
  for (int axis = 0; const Index side : other.widened(one.rank())) {
    if (side != both[axis] && side != 1 && both[axis] != 1) return std::nullopt;
    both[axis] = std::max(both[axis], side);
    ++axis;
  }
  return both;
}

Term Term::transposed(const Shape& axes) const {
  const Shape steps = strides_of(form.shape);
  Shape sides, moved;
  op::Strides strides;
  strides.append(form.is_shared ? 1 : call->batch.samples, form.shape.size());
  for (const Index axis : axes) {
    const Index side = form.shape[static_cast<int>(axis)];
    sides.append(side);
    strides.append(side, steps[static_cast<int>(axis)]);
    if (side > 1) moved.append(axis);
  }
  if (!tensor || std::ranges::is_sorted(moved)) return reshaped(sides);
  return mapped(*call, {sides, form.is_shared}, {{tensor, strides}}, {});
}

Term Term::broadcast_to(const Form& wider) const {
  if (is_by_channel(*this, wider)) return affine_of({call, {}, wider}, {.shift = tensor});
  const op::Map::Operand seen = tensor ? seen_as(*this, wider) : op::Map::Operand{};
  return seen.strides.is_dense() ? Term{call, tensor, wider} : mapped(*call, wider, {seen}, {});
}

Term Term::summed_to(const Form& narrower) const {
  if (!tensor) return {call, tensor, narrower};
  const int rank = std::max(form.shape.rank(), narrower.shape.rank());
  Axes axes{};
  for (int axis = 0; const Index side : narrower.shape.widened(rank)) axes[axis++] = side == 1;
  const Tensor sums = reshaped(form.shape.widened(rank)).sum(axes).tensor;
  if (form.is_shared == narrower.is_shared) return {call, sums, narrower};
  const op::Along samples{1, call->batch.samples, narrower.shape.size()};
  return {call,
          call->emit(op::Reduce{
              op::Reduce::Kind::sum_of_samples, samples, sums, {}, call->tensor(narrower)}),
          narrower};
}

Term Term::sum(const Axes& axes) const { return reduced(*this, axes, op::Reduce::Kind::sum); }

Term Term::max(const Axes& axes) const { return reduced(*this, axes, op::Reduce::Kind::max); }

Term Term::number(double value) const {
  return mapped(*call, {{}, true}, {}, {{.function = {.parameter = value}}});
}

Term Term::applied(const op::Pointwise& function, Kind part) const {
  return stepped({.kind = part, .function = function}, {*this});
}

Term operator+(const Term& a, const Term& b) {
  if (!a || !b) return a ? a : b;
  if (a.form == b.form) return {a.call, a.call->sum(a.tensor, b.tensor), a.form};
  if (is_by_channel(b, a.form)) return affine_of(a, {.shift = b.tensor});
  return is_by_channel(a, b.form) ? b + a : stepped({Kind::add}, {a, b});
}

Term operator-(const Term& a, const Term& b) {
  if (!a || !b) return a ? a : -b;
  return stepped({Kind::subtract}, {a, b});
}

Term operator*(const Term& a, const Term& b) {
  if (!a || !b) return {};
  if (is_by_channel(b, a.form)) return affine_of(a, {.scale = b.tensor});
  return is_by_channel(a, b.form) ? b * a : stepped({Kind::multiply}, {a, b});
}

Term operator/(const Term& a, const Term& b) { return a ? stepped({Kind::divide}, {a, b}) : a; }

Term operator*(const Term& a, double factor) {
  return a && factor != 1
             ? stepped({.kind = Kind::value, .function = {op::Function::scale, factor}}, {a})
             : a;
}

Term power(const Term& a, const Term& b) { return stepped({Kind::power}, {a, b}); }

Term less(const Term& a, const Term& b) { return stepped({Kind::less}, {a, b}); }

Term equal(const Term& a, const Term& b) { return stepped({Kind::equal}, {a, b}); }

Term where(const Term& condition, const Term& yes, const Term& no) {
  return yes || no ? stepped({Kind::where}, {condition, yes, no}) : Term{};
}

}  // namespace covey
