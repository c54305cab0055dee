#include "data/review.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "data/holding.hpp"

namespace covey {

std::string ValueRange::text() const {
  const auto number = [](double x) {
    return x == std::floor(x) && std::abs(x) < 1e12 ? fmt::format("{:.0f}", x + 0.0)
                                                    : fmt::format("{:.4g}", x);
  };
  return number(least) + " to " + number(most);
}

void Review::add(const Field& one, Index sample) {
  with_pixel_type(one.type, [&]<class T>(T) {
    const std::span<const T> values = one.values<const T>();
    T least = values[0], most = values[0];
    int strange = 0;
    for (const T value : values) {
      least = value < least ? value : least;
      most = value > most ? value : most;
      if constexpr (std::is_floating_point_v<T>) strange |= std::isfinite(value) ? 0 : 1;
    }
    if (strange != 0) first_not_finite = std::min(first_not_finite, sample);
    range.add({static_cast<double>(least), static_cast<double>(most)});
    const std::span rest = values.subspan(one.shape.channels());
    if (!rest.empty() && std::ranges::equal(rest, values.first(rest.size()))) ++blank;
  });
  ++seen;
}

void Review::check(const std::string& origin, std::string_view noun) const {
  if (first_not_finite == kNone) return;
  refuse("{}: {} {} has a {} that is NaN or infinite", origin, noun == "pixel" ? "image" : "sample",
         first_not_finite, noun);
}

Review Review::of(const Group& group, const Field& field, const ReadingProgress& progress) {
  const Index step = field.type == Type::f32 || field.type == Type::f64 ? 1 : sampling_step(field);
  const Range share = Range{0, divide_up(field.count, step)}.part(group.rank(), group.size());
  Review mine;
  group.agree([&] {
    for (Index i = share.begin; i < share.end; ++i) {
      mine.add(field.row(i * step), i * step);
      if (field.reader) progress("checking", mine.seen * field.count / share.size(), field.count);
    }
  });
  return {mine.range.over_ranks(group), std::llround(group.sum(static_cast<double>(mine.seen))),
          std::llround(group.sum(static_cast<double>(mine.blank))),
          -std::llround(group.max(-static_cast<double>(mine.first_not_finite)))};
}

Index sampling_step(const Field& field) {
  constexpr Index kMostRows = 1000;
  const Index rows = std::clamp<Index>(kMostHeldBytes / field.row_bytes(), 16, kMostRows);
  return field.reader ? divide_up(field.count, rows) : 1;
}

}  // namespace covey
