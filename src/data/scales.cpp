#include "data/scales.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace covey {
namespace {

std::optional<std::string> doubt_of_floats(const Dataset& data) {
  constexpr double kBeyondStandardised = 32, kTiny = 1e-3;
  const ValueRange& range = data.review.range;
  if (range.magnitude() <= kBeyondStandardised && range.magnitude() >= kTiny) return std::nullopt;
  if (data.inputs.shape.rank() == 3 && range.least >= 0 && range.most > 1 && range.most <= 255) {
    return fmt::format(
        "{} has float pixels that run to {:g}, and floats are taken as they are. Give "
        "--pixel-scale 255 to divide them, or --pixel-scale 1 if this is meant",
        data.origin, range.most);
  }
  return fmt::format(
      "{} has values from {}, which are taken as they are, though a network learns best from "
      "values "
      "near 1. Give --standardize, or --pixel-scale 1 if this is meant",
      data.origin, range.text());
}

/// As those of 12 bits do in a type of 16.
std::optional<std::string> doubt_of_integers(const Dataset& data) {
  const double most = data.review.range.most, divisor = data.inputs.divisor;
  if (most > divisor / (divisor > 255 ? 4 : 15)) return std::nullopt;
  return fmt::format(
      "the largest value in {} is {}, but its type has it divided by {}, which leaves it nearly "
      "black. "
      "Give --pixel-scale {} or --standardize",
      data.origin, most, with_commas(std::llround(divisor)),
      std::bit_ceil(static_cast<std::uint32_t>(most) + 1) - 1);
}

/// The usual divisor that brings the stored values near the trained ones, or else the exact one.
double suitable_divisor(const ValueRange& stored, const ValueRange& trained) {
  const double exact = stored.magnitude() / trained.magnitude();
  for (const double usual : {1.0, 255.0, 4095.0, 65535.0}) {
    if (exact > usual / 2 && exact < usual * 2) return usual;
  }
  return exact;
}

bool is_shifted(const ValueRange& seen, const ValueRange& trained) {
  const auto is_centred = [](const ValueRange& r) { return r.least < -r.magnitude() / 4; };
  return (is_centred(trained) && seen.least >= 0) || (is_centred(seen) && trained.least >= 0);
}

/// New samples may well reach further than the training data did, or not as far.
bool is_near(const ValueRange& seen, const ValueRange& trained) {
  constexpr double kMostRatio = 8;
  if (!seen || !trained || seen.magnitude() == 0 || trained.magnitude() == 0) return true;
  const double ratio = seen.magnitude() / trained.magnitude();
  const double gap = std::max(trained.least - seen.most, seen.least - trained.most);
  return ratio < kMostRatio && ratio > 1 / kMostRatio && !is_shifted(seen, trained) &&
         gap <= trained.most - trained.least;
}

/// Another reading than the usual one must be beyond doubt.
bool fills(const ValueRange& seen, const ValueRange& trained) {
  const double ratio = seen.magnitude() / trained.magnitude();
  return is_near(seen, trained) && ratio > 0.5 && ratio < 1.25;
}

/// Bytes have one scale, so those that are small are just dark.
bool are_dark_bytes(const Dataset& data, const ValueRange& trained) {
  return data.inputs.type == Type::u8 && data.inputs.divisor == 255 && trained.least >= 0 &&
         trained.most <= 1 && data.seen_bulk().most <= trained.most;
}

}  // namespace

std::optional<std::string> doubt_of_scale(const Dataset& data) {
  if (!data.review.range || data.review.range.magnitude() == 0) return std::nullopt;
  return data.inputs.divisor == 1 ? doubt_of_floats(data) : doubt_of_integers(data);
}

void adapt_scale(Dataset& data, const TrainedScale& trained) {
  const ValueRange& stored = data.review.bulk;
  if (trained.pixel_scale && is_near(stored.over(*trained.pixel_scale), trained.range))
    data.inputs.divisor = *trained.pixel_scale;
  if (is_near(data.seen_bulk(), trained.range)) return;
  for (const double divisor : {1.0, 255.0, 65535.0}) {
    if (!fills(stored.over(divisor), trained.range)) continue;
    data.inputs.divisor = divisor;
    data.notes.push_back(
        fmt::format("the values of {} are {}, since the model was trained on about {}", data.origin,
                    divisor == 1 ? "not divided" : fmt::format("divided by {}", divisor),
                    trained.range.text()));
  }
}

std::optional<std::string> doubt_of_range(const Dataset& data, const ValueRange& trained) {
  const ValueRange seen = data.seen_bulk();
  if (is_near(seen, trained) || are_dark_bytes(data, trained)) return std::nullopt;
  const double divisor = suitable_divisor(data.review.bulk, trained);
  return fmt::format(
      "the model sees most values of {} as {}, but those of its training data as {}; {}",
      data.origin, seen.text(), trained.text(),
      is_near(data.review.bulk.over(divisor), trained)
          ? fmt::format("--pixel-scale {:.5g} would put them on that scale", divisor)
          : "subtract from both the same, or from neither");
}

}  // namespace covey
