// Which kernel a convolution or a dense layer gets. It follows from the shape alone, so that runs
// repeat bit for bit.
#include "kernels/cpu/convolution.hpp"

#include "kernels/cpu/adapters.hpp"
#include "kernels/cpu/in_parts.hpp"
#include "kernels/cpu/winograd_method.hpp"

namespace covey::cpu {
namespace {

/// AMX's tiles gain far more than Winograd does, if the channels fill them. oneDNN's bf16 kernels
/// also give wrong results for some other shapes, such as windows that are wider than the image.
bool suits_tiles(const op::Sliding& s, Bf16 bf16) {
  const Triple kernel = triple_of(s.window.kernel), stride = triple_of(s.window.stride);
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel[axis] > triple_of(s.in)[axis] || stride[axis] > 2) return false;
  }
  return bf16 == Bf16::tiles && s.groups == 1 && s.window.dilation == Extent() &&
         s.in.channels % 16 == 0 && s.out.channels % 16 == 0;
}

/// A frame for widely dilated filters would be mostly border.
bool suits_onednn(const op::Sliding& s, Bf16 bf16) {
  constexpr Index kWidestGaps = 8;
  const Triple kernel = triple_of(s.window.kernel), dilation = triple_of(s.window.dilation);
  for (int axis = 0; axis < 3; ++axis) {
    if ((kernel[axis] - 1) * (dilation[axis] - 1) > kWidestGaps) return true;
  }
  return suits_tiles(s, bf16) || (s.groups > 1 && !s.is_depthwise());
}

bool suits_winograd(const op::Sliding& s) {
  const Extent kernel = s.window.kernel;
  const std::optional<Method> method = winograd_method(kernel);
  if (!method || s.window != Window{.kernel = kernel, .padding = s.window.padding} ||
      std::min(s.in.channels, s.out.channels) < 8)
    return false;
  // A point of a tile costs a quarter more than a tap of a pixel, and the filters' transform as
  // much as some tiles.
  const Index tiles = s.batch * s.out.depth * divide_up(s.out.height, method->tile.height) *
                      divide_up(s.out.width, method->tile.width);
  return 5 * method->points() * (tiles + 16) < 4 * kernel.area() * s.batch * s.out.pixels();
}

enum class Way : std::uint8_t { onednn, depthwise, winograd, direct };

Way way_for(const op::Sliding& s, const Context& context) {
  if (suits_onednn(s, context.bf16())) return Way::onednn;
  if (s.is_depthwise()) return Way::depthwise;
  return suits_winograd(s) ? Way::winograd : Way::direct;
}

template <class Op>
Kernel by(Way way, const Op& o, Context& context) {
  if (way == Way::depthwise) return depthwise(o, context);
  if (way == Way::winograd) return by_winograd(o, context);
  if (way == Way::direct) return directly(o, context);
  return with_stages_apart(
      o, suits_tiles(o.shape, context.bf16()) ? Type::bf16 : Type::f32, context,
      [&](const op::Op& bare) { return by_onednn(std::get<Op>(bare), context); });
}

/// Our own ways give a sample the same bits in any batch. oneDNN does not promise that.
template <class Op>
Kernel if_all_go_our_way(const Op& whole, const std::vector<op::Op>& parts, Context& context) {
  const Way way = way_for(std::get<Op>(parts.front()).shape, context);
  const auto goes_so = [&](const op::Op& part) {
    return way_for(std::get<Op>(part).shape, context) == way;
  };
  return way != Way::onednn && std::ranges::all_of(parts, goes_so) ? by(way, whole, context)
                                                                   : Kernel();
}

// ---- A dense layer is a pointwise convolution. Its own kernels are faster for a small batch. The
// backward ones leave conversions and epilogues to passes, which only a few inputs make cheap.

op::Sliding as_sliding(const op::Product& p) { return {p.batch, {1, 1, p.in}, {1, 1, p.out}}; }
op::Conv as_convolution(const op::Dense& o) { return {as_sliding(o.shape), o.x, o.weight, o.y}; }
op::ConvBackwardData as_convolution(const op::DenseBackwardData& o) {
  return {as_sliding(o.shape), o.dy, o.weight, o.dx};
}
op::ConvBackwardWeights as_convolution(const op::DenseBackwardWeights& o) {
  return {as_sliding(o.shape), o.x, o.dy, o.dweight, o.dbias};
}

bool suits_pairs(const op::Product& p, const Context& context) {
  constexpr Index kLargeBatch = 64;
  return p.batch >= kLargeBatch && multiplies_pairs(context, p.in, p.out);
}

Kernel dense(const op::Dense& o, Context& context) {
  return suits_pairs(o.shape, context) ? directly(as_convolution(o), context) : densely(o, context);
}

Tensor plain_inputs(const op::DenseBackwardData& o) { return o.dx.plain(); }
Tensor plain_inputs(const op::DenseBackwardWeights& o) { return o.x.plain(); }

template <class Op>
Kernel dense(const Op& o, Context& context, Kernel (*own)(const Op&, Context&) = densely) {
  constexpr Index kManyInputs = 4096;
  const Tensor inputs = plain_inputs(o);
  if (suits_pairs(o.shape, context) ||
      (o.shape.in >= kManyInputs && (!inputs || inputs.type != Type::f32)))
    return directly(as_convolution(o), context);
  return with_stages_apart(o, Type::f32, context,
                           [&](const op::Op& bare) { return own(std::get<Op>(bare), context); });
}

template <Bf16 kBf16>
bool takes_prologue(const op::Op& operation) {
  const auto of = []<class Op>(const Op& o) {
    if constexpr (requires { o.shape.groups, o.weight; } ||
                  std::is_same_v<Op, op::ConvBackwardWeights>) {
      return !suits_onednn(o.shape, kBf16);
    }
    return !requires { densely(o, std::declval<Context&>()); };
  };
  return std::visit(of, operation);
}

}  // namespace

TakesPrologue prologues_with(Bf16 bf16) {
  return bf16 == Bf16::tiles ? takes_prologue<Bf16::tiles> : takes_prologue<Bf16::none>;
}

Kernel at_once(const op::Conv& whole, const op::InParts& o, Context& context) {
  return if_all_go_our_way(whole, o.parts, context);
}
Kernel at_once(const op::ConvBackwardData& whole, const op::InParts& o, Context& context) {
  return if_all_go_our_way(whole, o.parts, context);
}
Kernel at_once(const op::Dense& whole, const op::InParts& /*o*/, Context& context) {
  return dense(whole, context);
}
Kernel at_once(const op::DenseBackwardData& whole, const op::InParts& /*o*/, Context& context) {
  return dense(whole, context, densely_at_once);
}
Kernel at_once(const op::DenseBackwardWeights& whole, const op::InParts& o, Context& context) {
  return with_stages_apart(whole, Type::f32, context, [&](const op::Op& bare) {
    return densely_at_once(op::InParts{bare, o.parts}, context);
  });
}

template <>
Kernel compile(const op::Conv& o, Context& context) {
  return by(way_for(o.shape, context), o, context);
}
template <>
Kernel compile(const op::ConvBackwardData& o, Context& context) {
  return by(way_for(o.shape, context), o, context);
}
template <>
Kernel compile(const op::ConvBackwardWeights& o, Context& context) {
  return by(way_for(o.shape, context), o, context);
}
template <>
Kernel compile(const op::ConvBackward& o, Context& context) {
  const Way way = way_for(o.shape, context);
  if (way == Way::depthwise) return depthwise(o, context);
  if (way == Way::direct && o.shape.is_pointwise() && !o.dbias) return pointwise(o, context);
  return in_turn({compile(o.of_weights(), context), compile(o.of_data(), context)});
}
template <>
Kernel compile(const op::Dense& o, Context& context) {
  return dense(o, context);
}
template <>
Kernel compile(const op::DenseBackwardData& o, Context& context) {
  return dense(o, context);
}
template <>
Kernel compile(const op::DenseBackwardWeights& o, Context& context) {
  return dense(o, context);
}

}  // namespace covey::cpu
