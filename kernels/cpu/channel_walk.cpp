#include "kernels/cpu/channel_walk.hpp"

namespace covey::cpu {
namespace {

/// The most pixels of the larger of its two images for which a step takes whole samples.
constexpr Index kSmallImage = 144;

bool is_small(const Stencil& s) { return std::max(s.from.pixels(), s.to.pixels()) <= kSmallImage; }

/// Memory is fastest with whole pixels. Small images rather stay whole, and vast windows would not
/// fit the cache.
Index widest_band(const Stencil& s) {
  const Index window = std::max(std::ssize(s.taps), volume_of(s.reach.period));
  return window > 256 ? kLine : is_small(s) ? 96 : 192;
}

/// For steps of so many floats, without their borders.
Index pixels_for(const Stencil& s, Index channels) {
  const Index floats = is_small(s) || s.taps.size() > 9 ? 16384 : 8192;
  return std::max<Index>(1, floats / pitch_for(channels) / volume_of(s.reach.step));
}

}  // namespace

ChannelWalk::ChannelWalk(const Stencil& of_stencil, const Context& context)
    : stencil(of_stencil),
      bands({0, stencil.to.channels}, widest_band(stencil)),
      boxes(stencil.batch, stencil.to, stencil.reach.period, pixels_for(stencil, bands.width()),
            static_cast<int>(divide_up(context.threads(), bands.count())), form_for(stencil)),
      in(stencil.from, boxes.samples(), boxes.sides(), stencil.reach, pitch_for(bands.width())),
      out(stencil.to, boxes.samples(), boxes.sides(), {}, in.pitch()),
      threads(static_cast<int>(std::min<Index>(
          context.threads_for(stencil.batch * (stencil.from.size() + stencil.to.size())),
          boxes.count() * bands.count()))),
      periods(boxes.sides()) {
  for (int axis = 0; axis < 3; ++axis) periods[axis] /= stencil.reach.period[axis];
  corners = in.corners(periods, stencil.reach.step);
  places = out.corners(periods, stencil.reach.period);
  for (const Stencil::Tap& tap : stencil.taps)
    taps.push_back(static_cast<std::int32_t>(in.distance_to(tap)));
  taps.resize(taps.size() + kMostTileRows);
}

}  // namespace covey::cpu
