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
  const Index step =
      divide_up(static_cast<Index>(field.bytes() / size_of(field.type)) / field.count * rows,
                kMostValues) |
      1;
  std::vector<double> values;
  ValueRange bulk;
  for (Index i = 0; i < rows; ++i) {
    const std::vector<double> row = field.numbers(i * field.count / rows);
    for (Index at = i % step; at < std::ssize(row); at += step)
      if (!std::isnan(row[at])) row[at] == 0 ? bulk.add({0, 0}) : values.push_back(row[at]);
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
    T least = std::numeric_limits<T>::max(), most = std::numeric_limits<T>::lowest();
    int infinite = 0, missing = 0;
    for (const T value : values) {
      least = value < least ? value : least;
      most = value > most ? value : most;
      if constexpr (std::is_floating_point_v<T>) {
        infinite |= std::isinf(value) ? 1 : 0;
        missing |= std::isnan(value) ? 1 : 0;
      }
    }
    if (infinite != 0) first_infinite = std::min(first_infinite, sample);
    if (missing != 0) first_missing = std::min(first_missing, sample);
    if (least <= most) range.add({static_cast<double>(least), static_cast<double>(most)});
  });
  if (is_blank(one)) ++blank;
  ++seen;
}

void Review::check(const std::string& origin, Role role) const {
  const bool are_inputs = role == Role::inputs;
  if (first_infinite != kNone)
    refuse("{}: {} {} has a {} that is infinite", origin, are_inputs ? "image" : "sample",
           first_infinite, are_inputs ? "pixel" : "target");
  if (are_inputs && has_gaps())
    refuse(
        "{}: image {} has a pixel that is NaN or marked as missing; --fill gives such pixels a "
        "value",
        origin, first_missing);
}

Review Review::of(const Group& group, const Field& field, Reach reach,
                  const ReadingProgress& progress) {
  constexpr Index kFew = 16;
  const bool are_floats = field.type == Type::f32 || field.type == Type::f64;
  const Index step = reach == Reach::a_few && field.reader ? divide_up(field.count, kFew)
                     : reach == Reach::all || are_floats   ? 1
                                                           : sampling_step(field);
  const auto first_of_all = [&](Index sample) {
    return -std::llround(group.max(-static_cast<double>(sample)));
  };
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
             first_of_all(mine.first_infinite),
             first_of_all(mine.first_missing)};
  group.on_chief([&] { all.bulk = all.first_infinite == kNone ? bulk_of(field) : ValueRange(); });
  all.bulk = group.broadcast_value(all.bulk ? all.bulk : all.range);
  if (step > 1) return all;
  group.start(Collective::sum, checksums.data(), checksums.size(), Type::i32).wait();
  all.checksums = std::make_shared<const std::vector<std::uint32_t>>(std::move(checksums));
  return all;
}

std::vector<double> Review::numbers() const {
  std::vector<double> all{range.least,
                          range.most,
                          bulk.least,
                          bulk.most,
                          static_cast<double>(blank),
                          static_cast<double>(first_missing)};
  all.insert(all.end(), checksums->begin(), checksums->end());
  return all;
}

Review Review::from_numbers(const std::vector<double>& numbers) {
  const std::span rows = std::span(numbers).subspan(6);
  return {
      .range = {numbers[0], numbers[1]},
      .bulk = {numbers[2], numbers[3]},
      .seen = std::ssize(rows),
      .blank = std::llround(numbers[4]),
      .first_missing = std::llround(numbers[5]),
      .checksums = std::make_shared<const std::vector<std::uint32_t>>(rows.begin(), rows.end())};
}

Index sampling_step(const Field& field) {
  constexpr Index kMostRows = 1000;
  const Index rows = std::clamp<Index>(kMostHeldBytes / field.row_bytes(), 16, kMostRows);
  return field.reader ? divide_up(field.count, rows) : 1;
}

}  // namespace covey
