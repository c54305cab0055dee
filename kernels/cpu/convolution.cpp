// Which kernel a convolution gets. It follows from the shape alone, so that runs repeat bit for
// bit.
#include "kernels/cpu/convolution.hpp"

#include <type_traits>

#include "kernels/cpu/in_parts.hpp"

namespace covey::cpu {
namespace {

bool suits_winograd(const op::Sliding& s) {
  const Window plain{.kernel = {3, 3}, .padding = s.window.padding};
  if (s.window != plain || s.groups > 1 || std::min(s.in.channels, s.out.channels) < 8)
    return false;
  // Each tile costs as much as five pixels do directly, and the filters' transform as much as some
  // tiles: more of them once the transformed filters outgrow the cache.
  const Index tiles = s.batch * divide_up(s.out.height, 4) * divide_up(s.out.width, 4);
  const Index overhead = s.in.channels * s.out.channels > Index{128} * 128 ? 48 : 16;
  return 5 * (tiles + overhead) < s.batch * s.out.pixels();
}

/// oneDNN is at its best without strides, and where the filters need blocking for the cache. Its
/// weight gradient is slower than its other passes, which moves that border for large images.
bool suits_direct(const op::Sliding& s, bool is_weight_gradient) {
  if (s.groups > 1 || s.out.channels % 16 != 0) return false;
  const Index most_weights = is_weight_gradient && s.out.pixels() >= 128 ? 1 << 19 : 1 << 15;
  const bool small = s.window.kernel.area() * s.in.channels * s.out.channels <= most_weights;
  return s.in.channels < 8 || (small && s.window.stride.area() > 1 && s.out.width >= 4);
}

enum class Way : std::uint8_t { onednn, winograd, direct };

template <class Op>
Way way_for(const Op& o) {
  if (!o.shape.is_planar()) return Way::onednn;
  if (suits_winograd(o.shape)) return Way::winograd;
  return suits_direct(o.shape, std::is_same_v<Op, op::ConvBackwardWeights>) ? Way::direct
                                                                            : Way::onednn;
}

template <class Op>
Kernel by(Way way, const Op& o, Context& context) {
  if (way == Way::winograd) return by_winograd(o, context);
  return way == Way::direct ? directly(o, context) : by_onednn(o, context);
}

/// Our own ways give a sample the same bits in any batch. oneDNN does not promise that.
template <class Op>
Kernel if_all_go_our_way(const Op& whole, const std::vector<op::Op>& parts, Context& context) {
  const Way way = way_for(std::get<Op>(parts.front()));
  const auto goes_so = [&](const op::Op& part) { return way_for(std::get<Op>(part)) == way; };
  return way != Way::onednn && std::ranges::all_of(parts, goes_so) ? by(way, whole, context)
                                                                   : Kernel();
}

}  // namespace

Kernel at_once(const op::Conv& whole, const op::InParts& o, Context& context) {
  return if_all_go_our_way(whole, o.parts, context);
}
Kernel at_once(const op::ConvBackwardData& whole, const op::InParts& o, Context& context) {
  return if_all_go_our_way(whole, o.parts, context);
}

template <>
Kernel compile(const op::Conv& o, Context& context) {
  return by(way_for(o), o, context);
}
template <>
Kernel compile(const op::ConvBackwardData& o, Context& context) {
  return by(way_for(o), o, context);
}
template <>
Kernel compile(const op::ConvBackwardWeights& o, Context& context) {
  return by(way_for(o), o, context);
}

}  // namespace covey::cpu
