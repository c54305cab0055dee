#include "data/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace covey {

std::string shapes_text(const Field& field) {
  return (field.sizes ? shape_text(field.sizes->least().with(field.shape.channels())) + " to "
                      : "") +
         shape_text(field.shape);
}

std::string range_text(const Dataset& data) {
  const Review& review = data.review;
  if (!review.range) return "";
  return fmt::format(
      "values {}{}{}", review.range.text(),
      review.seen < data.inputs.count ? fmt::format(" in {} of them", with_commas(review.seen))
                                      : "",
      data.inputs.divisor == 1 ? "" : fmt::format(", divided by {}", data.inputs.divisor));
}

void tell_how_it_was_read(const Dataset& data, Log& log, const Dataset& told) {
  for (const std::string& note : data.notes) {
    if (std::ranges::count(told.notes, note) == 0) log.fact("note", note);
  }
  for (const std::string& doubt : data.doubts) {
    if (std::ranges::count(told.doubts, doubt) == 0) log.warn(doubt);
  }
}

Dataset random_dataset(const Shape& shape, Index count) {
  const Random random(0, Purpose::noise);
  Field inputs = Field::blank(count, shape, Type::u8);
  inputs.divisor = 255;
  std::uint64_t counter = 0;
  for (std::byte& pixel : inputs.memory.bytes()) pixel = std::byte(random.bits(counter++));
  return {"random", inputs};
}

}  // namespace covey
