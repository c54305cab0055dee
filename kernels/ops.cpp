#include "kernels/ops.hpp"

namespace covey::op {
namespace {

TensorRefs read_by(const AnyOp& operation) {
  return std::visit([](const auto& o) { return o.reads(); }, operation);
}

TensorRefs written_by(const AnyOp& operation) {
  return std::visit([](const auto& o) { return o.writes(); }, operation);
}

Tensors copies_of(const TensorRefs& operands) { return {operands.begin(), operands.end()}; }

}  // namespace

Tensors Op::reads() const { return copies_of(read_by(*this)); }
Tensors Op::writes() const { return copies_of(written_by(*this)); }

void Op::redirect(const Block* from, const Block* to) {
  for (const TensorRefs& operands : {read_by(*this), written_by(*this)}) {
    for (const Tensor& member : operands) {
      if (member.block == from) const_cast<Tensor&>(member).block = to;  // this is not const
    }
  }
}

}  // namespace covey::op
