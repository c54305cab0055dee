#include "graph/normalization.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace covey {
namespace {

std::vector<double> per_channel(const Property* value, Index channels, double fallback) {
  std::vector<double> numbers;
  if (value == nullptr) numbers.push_back(fallback);
  for (const Property& item : value != nullptr ? value->list() : std::vector<Property>()) {
    numbers.push_back(item.real());
  }
  const std::string misfit = channel_misfit(numbers.size(), channels);
  if (!misfit.empty()) value->reject(fmt::format("{} {}", value->key, misfit));
  numbers.resize(channels, double{numbers.front()});
  return numbers;
}

}  // namespace

std::vector<double> Normalization::scaling(double divisor) const {
  std::vector<double> numbers(2 * mean.size());
  for (std::size_t c = 0; c < mean.size(); ++c) {
    numbers[c] = 1 / (divisor * deviation[c]);
    numbers[mean.size() + c] = -mean[c] / deviation[c];
  }
  return numbers;
}

Normalization read_normalization(const Property& attributes, Index channels) {
  Normalization result{per_channel(attributes.find("mean"), channels, 0),
                       per_channel(attributes.find("std"), channels, 1)};
  if (std::ranges::min(result.deviation) <= 0) {
    attributes.find("std")->reject("std must be above 0");
  }
  return result;
}

std::string channel_misfit(std::size_t count, Index channels) {
  if (count == 1 || std::cmp_equal(count, channels)) return "";
  return fmt::format("has {}, but the images have {}", counted(static_cast<Index>(count), "value"),
                     counted(channels, "channel"));
}

}  // namespace covey
