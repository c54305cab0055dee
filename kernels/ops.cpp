#include "kernels/ops.hpp"

namespace covey::op {

Tensors Op::reads() const {
  return std::visit([](const auto& o) { return o.reads(); }, *this);
}

Tensors Op::writes() const {
  return std::visit([](const auto& o) { return o.writes(); }, *this);
}

}  // namespace covey::op
