#include "kernels/portable/losses.hpp"

#include "kernels/cpu/kernels.hpp"
#include "kernels/portable/sum_runs.hpp"

namespace covey::cpu {
namespace {

using Floats = portable::HostValues<float>;

}  // namespace

template <>
Kernel compile(const op::Overlaps& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.y.size, context);
}

template <>
Kernel compile(const op::SumRuns& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.x.size, context);
}

template <>
Kernel compile(const op::Loss& o, Context& context) {
  return in_pieces(portable::work_for<Floats>(o), o.y.size, context);
}

}  // namespace covey::cpu
