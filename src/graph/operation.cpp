#include "graph/operation.hpp"

#include "graph/call.hpp"

namespace covey {

Tensor Emitter::sum(const Tensor& one, const Tensor& other) const {
  if (!one || !other) return one ? one : other;
  return emit(op::through(other, op::adding(one), like(one)));
}

Tensor LinearOperation::tangent(Call& call, const Tensors& x, const Tensors& tx) const {
  Tensors tangents = tx;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!tangents[i]) tangents[i] = call.emit(op::Zero{call.like(x[i])});
  }
  return forward(call, tangents);
}

Tensors LinearOperation::curvature(const Call& /*call*/, const Tensors& /*x*/,
                                   const Tensors& /*tx*/, const Tensor& /*dy*/) const {
  return {};
}

Tensor BilinearOperation::tangent(Call& call, const Tensors& x, const Tensors& tx) const {
  Tensors second_moves = tx;  // with the bias, whose tangent comes and goes with the weight's
  second_moves[0] = x[0];
  const Tensor by_first = tx[0] ? forward(call, {tx[0], x[1]}) : Tensor{};
  const Tensor by_second = tx[1] ? forward(call, second_moves) : Tensor{};
  return call.sum(by_first, by_second);
}

// Each factor's gradient is linear in the other factor.
Tensors BilinearOperation::curvature(const Call& call, const Tensors& x, const Tensors& tx,
                                     const Tensor& dy) const {
  return {tx[1] ? backward(call, {x[0], tx[1]}, dy)[0] : Tensor{},
          tx[0] ? backward(call, {tx[0], x[1]}, dy)[1] : Tensor{}};
}

}  // namespace covey
