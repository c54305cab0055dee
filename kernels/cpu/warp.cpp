#include "kernels/portable/warp.hpp"

#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {

template <>
Kernel compile(const op::Warp& o, Context& context) {
  return in_pieces(portable::work_for<portable::HostValues<float>>(o), 8 * o.x.size, context);
}

}  // namespace covey::cpu
