#include "tests/unit/random_shapes.hpp"

#include <algorithm>
#include <array>

namespace covey::test {
namespace {

/// Mostly with enough channels and pixels for Winograd's kernels.
op::Sliding some_three_by_three(Trial& t) {
  const bool is_large = t.between(0, 3) > 0;
  const Index padding = t.between(0, 3) == 0 ? t.between(0, 2) : 1;
  const auto side = [&] { return t.between(is_large ? 10 : 3, 21); };
  const auto channels = [&] { return std::max<Index>(some_channels(t), is_large ? 8 : 1); };
  const ImageShape in{side(), side(), channels()};
  return {some_batch(t) + (is_large ? 1 : 0),
          in,
          {in.height + 2 * padding - 2, in.width + 2 * padding - 2, channels()},
          {.kernel = {3, 3}, .padding = {padding, padding}}};
}

/// A first layer, or one that may be strided, with filters that fill whole vectors.
op::Sliding some_round_convolution(Trial& t) {
  op::Sliding s = some_sliding(t, t.coin());
  if (t.coin()) s.in.channels = t.between(1, 7);
  s.out.channels = 16 * t.between(1, 3);
  return s;
}

op::Sliding some_grouped_convolution(Trial& t) {
  op::Sliding s = some_sliding(t, t.coin());
  s.groups = t.coin() ? 1 : t.between(2, 5);
  s.in.channels = s.groups == 1 ? some_channels(t) : s.groups * t.between(1, 8);
  s.out.channels = s.groups == 1 ? some_channels(t) : s.groups * t.between(1, 8);
  return s;
}

/// The other filters that Winograd's kernels take: of series, of volumes, and 5x5.
op::Sliding some_unstrided_convolution(Trial& t) {
  const Index width = 2 * t.between(1, 3) + 1;
  const bool is_square = width < 7 && t.between(0, 2) > 0;
  const bool is_volume = t.between(0, 2) == 0;
  op::Sliding s{.batch = t.between(1, 3)};
  const auto axis = [&](Index Extent::* side, Index taps, Index least, Index& before, Index& in,
                        Index& out) {
    s.window.kernel.*side = taps;
    out = t.between(least, 2 * least);
    before = std::min(out - 1, t.between(0, taps - 1));
    in = std::max<Index>(1, out + taps - 1 - before - t.between(0, taps - 1));
  };
  const bool is_series = !is_square && !is_volume;
  const Index height_of_image = is_series ? 1 : 9;
  axis(&Extent::width, width, is_series ? 90 : 7, s.window.padding.width, s.in.width, s.out.width);
  axis(&Extent::height, is_square ? width : 1, is_volume ? 4 : height_of_image,
       s.window.padding.height, s.in.height, s.out.height);
  if (is_volume)
    axis(&Extent::depth, t.between(1, 3), 5, s.window.padding.depth, s.in.depth, s.out.depth);
  s.in.channels = t.between(8, is_volume ? 18 : 36);
  s.out.channels = t.between(8, is_volume ? 18 : 36);
  return s;
}

}  // namespace

op::Sliding some_depthwise_convolution(Trial& t) {
  op::Sliding s = some_sliding(t, t.coin());
  s.groups = s.in.channels = s.out.channels = t.between(2, 130);
  return s;
}

op::Sliding some_one_by_one(Trial& t) {
  op::Sliding s{.batch = some_batch(t),
                .in = {t.between(1, 12), t.between(1, 12), 16 * t.between(1, 8)}};
  s.out = {s.in.height, s.in.width, some_channels(t)};
  if (t.coin()) std::swap(s.in, s.out);
  return s;
}

Index some_batch(Trial& t) { return t.between(0, 5) == 0 ? t.between(9, 24) : t.between(1, 3); }
Index some_channels(Trial& t) { return t.coin() ? 8 * t.between(1, 5) : t.between(1, 37); }

op::Sliding some_sliding(Trial& t, bool dilated) {
  op::Sliding s{.batch = some_batch(t)};
  const bool is_volume = t.between(0, 3) == 0;
  const auto axis = [&](Index Extent::* side, Index& before, Index& in, Index& out) {
    const Index kernel = s.window.kernel.*side = t.between(1, is_volume ? 3 : 4);
    const Index stride = s.window.stride.*side = t.between(1, 3);
    const Index reach =
        (kernel - 1) * (s.window.dilation.*side = dilated ? t.between(1, 2) : 1) + 1;
    before = t.between(0, kernel / 2);
    const Index after = t.between(0, kernel / 2);
    in = std::max<Index>(t.between(1, is_volume ? 5 : 11), reach - before - after);
    out = (in + before + after - reach) / stride + 1;
  };
  axis(&Extent::height, s.window.padding.height, s.in.height, s.out.height);
  axis(&Extent::width, s.window.padding.width, s.in.width, s.out.width);
  if (is_volume) axis(&Extent::depth, s.window.padding.depth, s.in.depth, s.out.depth);
  s.in.channels = s.out.channels = some_channels(t);
  return s;
}

op::Sliding some_convolution(Trial& t) {
  constexpr std::array kKinds{some_three_by_three,        some_unstrided_convolution,
                              some_round_convolution,     some_grouped_convolution,
                              some_depthwise_convolution, some_one_by_one};
  return kKinds[t.between(0, kKinds.size() - 1)](t);
}

}  // namespace covey::test
