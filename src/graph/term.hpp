#pragma once

#include <optional>

#include "graph/call.hpp"
#include "graph/form.hpp"
#include "kernels/array_ops.hpp"
#include "kernels/pointwise.hpp"

/// Arithmetic for rules, as NumPy has it. Each operator emits a kernel, and a pass joins those.
namespace covey {

/// Which of a value's axes are meant.
using Axes = std::array<bool, Shape::kMostAxes>;

/// What two shapes broadcast to. Nothing if they do not.
std::optional<Shape> broadcast(const Shape& one, const Shape& other);

/// With fewer channels than this, a Map does better than stages, which go pixel by pixel.
inline constexpr Index kLeastChannelsForStages = 8;

/// A tensor with its form. One that is absent stands for zero.
struct Term {
  const Call* call = nullptr;
  Tensor tensor;
  Form form;

  explicit operator bool() const { return bool(tensor); }

  /// The same elements with other sides.
  Term reshaped(const Shape& shape) const { return {call, tensor, {shape, form.is_shared}}; }
  Term transposed(const Shape& axes) const;
  Term broadcast_to(const Form& wider) const;
  /// The gradient of that. For a shared form, it is the sum over this rank's samples.
  Term summed_to(const Form& narrower) const;
  /// These two leave sides of 1.
  Term sum(const Axes& axes) const;
  Term max(const Axes& axes) const;

  /// One in the same call that is this number everywhere.
  Term number(double value) const;
  Term applied(const op::Pointwise& function, op::Step::Kind part) const;
  Term applied(op::Function function) const { return applied({function}, op::Step::Kind::value); }
};

/// One of the node's operands, or its gradient or tangent.
inline Term operand(const Call& call, const Tensors& all, std::size_t which) {
  return {&call, all[which], call.operand_form(which)};
}
/// A tensor of the form of the node's own value.
inline Term result(const Call& call, const Tensor& tensor) { return {&call, tensor, call.form()}; }

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator*(const Term& a, double factor);
inline Term operator-(const Term& a) { return a * -1; }
Term power(const Term& a, const Term& b);
Term less(const Term& a, const Term& b);
Term equal(const Term& a, const Term& b);
Term where(const Term& condition, const Term& yes, const Term& no);

}  // namespace covey
