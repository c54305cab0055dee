#include "kernels/portable/moments.hpp"

#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {

using Floats = portable::HostValues<float>;

template <>
Kernel compile(const op::Moments& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.mean.size, context);
}

template <>
Kernel compile(const op::MomentsBackward& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.shift.size, context);
}

}  // namespace covey::cpu
