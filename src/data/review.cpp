#include "data/review.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "data/holding.hpp"

namespace covey {
namespace {

bool is_blank(const Field& one) {
  const std::span bytes = one.values<const std::byte>();
  const std::span rest = bytes.subspan(one.shape.channels() * size_of(one.type));
  return !rest.empty() && std::ranges::equal(rest, bytes.first(rest.size()));
}

/// From an even spread of rows, and of the values in each. Zeros are often just the background, so
/// they do not count towards the share that is left out.
ValueRange bulk_of(const Field& field) {
  constexpr Index kMostValues = 1 << 16, kMostRows = 128, kOneIn = 200;
  const Index rows =
      std::min(field.count, std::clamp<Index>((1 << 23) / field.row_bytes(), 4, kMostRows));
  const Index step = divide_up(field.shape.size() * rows, kMostValues) | 1;
  std::vector<double> values;
  ValueRange bulk;
  for (Index i = 0; i < rows; ++i) {
    const std::vector<double> row = field.numbers(i * field.count / rows);
    for (Index at = i % step; at < std::ssize(row); at += step)
      row[at] == 0 ? bulk.add({0, 0}) : values.push_back(row[at]);
  }
  if (values.empty()) return {};
  std::ranges::sort(values);
  const Index outliers = std::ssize(values) < 32 ? 0 : divide_up(std::ssize(values), kOneIn);
  bulk.add({values[outliers], values[values.size() - 1 - outliers]});
  return bulk;
}

}  // namespace

std::uint32_t checksum_of_row(const Field& one) {
  Checksum checksum;
  checksum.add(one.values<const std::byte>());
  return checksum.value() << 1 | (is_blank(one) ? 0 : 1);
}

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
  });
  if (is_blank(one)) ++blank;
  ++seen;
}

void Review::check(const std::string& origin, std::string_view noun) const {
  if (first_not_finite == kNone) return;
  refuse("{}: {} {} has a {} that is NaN or infinite", origin, noun == "pixel" ? "image" : "sample",
         first_not_finite, noun);
}

Review Review::of(const Group& group, const Field& field, bool whole,
                  const ReadingProgress& progress) {
  const bool are_floats = field.type == Type::f32 || field.type == Type::f64;
  const Index step = whole || are_floats ? 1 : sampling_step(field);
  const Range share = Range{0, divide_up(field.count, step)}.part(group.rank(), group.size());
  Review mine;
  std::vector<std::uint32_t> checksums(step == 1 ? field.count : 0);
  group.agree([&] {
    for (Index i = share.begin; i < share.end; ++i) {
      const Field row = field.row(i * step);
      mine.add(row, i * step);
      if (step == 1) checksums[i] = checksum_of_row(row);
      if (field.reader) progress("checking", mine.seen * field.count / share.size(), field.count);
    }
  });
  Review all{mine.range.over_ranks(group),
             {},
             std::llround(group.sum(static_cast<double>(mine.seen))),
             std::llround(group.sum(static_cast<double>(mine.blank))),
             -std::llround(group.max(-static_cast<double>(mine.first_not_finite)))};
  group.on_chief([&] { all.bulk = all.first_not_finite == kNone ? bulk_of(field) : ValueRange(); });
  all.bulk = group.broadcast_value(all.bulk ? all.bulk : all.range);
  if (step > 1) return all;
  group.start(Collective::sum, checksums.data(), checksums.size(), Type::i32).wait();
  all.checksums = std::make_shared<const std::vector<std::uint32_t>>(std::move(checksums));
  return all;
}

std::vector<double> Review::numbers() const {
  std::vector<double> all{range.least, range.most, bulk.least, bulk.most,
                          static_cast<double>(blank)};
  all.insert(all.end(), checksums->begin(), checksums->end());
  return all;
}

Review Review::from_numbers(const std::vector<double>& numbers) {
  const std::span rows = std::span(numbers).subspan(5);
  return {
      .range = {numbers[0], numbers[1]},
      .bulk = {numbers[2], numbers[3]},
      .seen = std::ssize(rows),
      .blank = std::llround(numbers[4]),
      .checksums = std::make_shared<const std::vector<std::uint32_t>>(rows.begin(), rows.end())};
}

Index sampling_step(const Field& field) {
  constexpr Index kMostRows = 1000;
  const Index rows = std::clamp<Index>(kMostHeldBytes / field.row_bytes(), 16, kMostRows);
  return field.reader ? divide_up(field.count, rows) : 1;
}

}  // namespace covey
