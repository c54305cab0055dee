// Which kernel a convolution gets. It follows from the shape alone, so that runs repeat bit for
// bit.
#include "kernels/cpu/convolution.hpp"

#include <type_traits>

#include "kernels/cpu/in_parts.hpp"
#include "kernels/cpu/winograd_tiling.hpp"

namespace covey::cpu {
namespace {

bool suits_winograd(const op::Sliding& s) {
  const Extent kernel = s.window.kernel;
  const std::optional<Extent> tile = winograd_tile(kernel);
  if (!tile || s.window != Window{.kernel = kernel, .padding = s.window.padding} || s.groups > 1 ||
      std::min(s.in.channels, s.out.channels) < 8)
    return false;
  // A point of a tile costs a quarter more than a tap of a pixel, and the filters' transform as
  // much as some tiles: more of them once the transformed filters outgrow the cache.
  const Index points = (tile->height + kernel.height - 1) * (tile->width + kernel.width - 1);
  const Index tiles = Tiling(s.batch, s.out, *tile).count * s.out.depth;
  const Index overhead = kernel.depth * s.in.channels * s.out.channels > Index{128} * 128 ? 32 : 16;
  return 5 * points * (tiles + overhead) < 4 * kernel.area() * s.batch * s.out.pixels();
}

/// Forward, oneDNN is as fast or faster.
template <class Op>
bool suits_depthwise(const Op& o) {
  const op::Sliding& s = o.shape;
  return !std::is_same_v<Op, op::Conv> && s.groups > 1 && s.groups == s.in.channels &&
         s.groups == s.out.channels;
}

/// oneDNN catches up once the weights outgrow the cache.
bool suits_one_product(const auto& o) { return is_one_by_one(o.shape) && o.weight.size <= 1 << 16; }

bool suits_one_product(const op::ConvBackwardWeights& o) {
  const op::Sliding& s = o.shape;
  if (o.dbias || s.groups > 1) return false;
  return is_one_by_one(s) ? std::max(s.in.channels, s.out.channels) % 16 == 0
                          : s.in.channels % 64 == 0;
}

/// oneDNN is at its best without strides, and where the filters need blocking for the cache. Its
/// weight gradient is slower than its other passes, which moves that border for large images.
template <class Op>
bool suits_direct(const Op& o) {
  const op::Sliding& s = o.shape;
  if (s.groups > 1 || s.out.channels % 16 != 0) return false;
  if (!s.is_planar()) return s.in.channels < 8 && !std::is_same_v<Op, op::ConvBackwardData>;
  const bool is_weight_gradient = std::is_same_v<Op, op::ConvBackwardWeights>;
  const Index most_weights = is_weight_gradient && s.out.pixels() >= 128 ? 1 << 19 : 1 << 15;
  const bool small = s.window.kernel.area() * s.in.channels * s.out.channels <= most_weights;
  return s.in.channels < 8 || (small && s.window.stride.area() > 1 && s.out.width >= 4);
}

/// bf16 doubles the rate of vectors, which is less than Winograd gains. AMX's tiles gain far more.
bool suits_bf16(const op::Sliding& s, Bf16 bf16) {
  return bf16 != Bf16::none && s.groups == 1 && s.in.channels >= 8 &&
         (bf16 == Bf16::tiles || !suits_winograd(s));
}

enum class Way : std::uint8_t { onednn, winograd, depthwise, one_product, direct };

template <class Op>
Way way_for(const Op& o, const Context& context) {
  if (suits_bf16(o.shape, context.bf16())) return Way::onednn;
  if (suits_depthwise(o)) return Way::depthwise;
  if (suits_winograd(o.shape)) return Way::winograd;
  if (suits_one_product(o)) return Way::one_product;
  return suits_direct(o) ? Way::direct : Way::onednn;
}

template <class Op>
Kernel by(Way way, const Op& o, Context& context) {
  if (way == Way::winograd) return by_winograd(o, context);
  if (way == Way::one_product) return as_one_product(o, context);
  if constexpr (!std::is_same_v<Op, op::Conv>) {
    if (way == Way::depthwise) return depthwise(o, context);
  }
  return way == Way::direct ? directly(o, context) : by_onednn(o, context);
}

/// Our own ways give a sample the same bits in any batch. oneDNN does not promise that.
template <class Op>
Kernel if_all_go_our_way(const Op& whole, const std::vector<op::Op>& parts, Context& context) {
  const Way way = way_for(std::get<Op>(parts.front()), context);
  const auto goes_so = [&](const op::Op& part) {
    return way_for(std::get<Op>(part), context) == way;
  };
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
  return by(way_for(o, context), o, context);
}
template <>
Kernel compile(const op::ConvBackwardData& o, Context& context) {
  return by(way_for(o, context), o, context);
}
template <>
Kernel compile(const op::ConvBackwardWeights& o, Context& context) {
  return by(way_for(o, context), o, context);
}

}  // namespace covey::cpu
