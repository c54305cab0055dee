// The kernels that only fill or fetch.

#include "kernels/portable/lookup.hpp"

#include <cstring>

#include "kernels/cpu/kernels.hpp"
#include "kernels/portable/noise.hpp"

namespace covey::cpu {

using Floats = portable::HostValues<float>;

template <>
Kernel compile(const op::Zero& o, Context& /*context*/) {
  return [o] { std::memset(o.y.data<std::byte>(), 0, o.y.bytes()); };
}

template <>
Kernel compile(const op::Noise& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.y.size, context);
}

template <>
Kernel compile(const op::Gather& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.y.size, context);
}

template <>
Kernel compile(const op::Scatter& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.dy.size + o.dx.size, context);
}

}  // namespace covey::cpu
