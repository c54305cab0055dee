#include "data/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace covey {

std::pair<Dataset, Dataset> hold_out(const Dataset& data, const std::function<bool(Index)>& held) {
  Dataset rest{data.name, data.inputs, data.targets, {}, data.doubts, data.groups};
  Dataset apart{"held-out", data.inputs, data.targets, {}, data.doubts};
  for (Index sample = 0; sample < data.size(); ++sample) {
    (held(sample) ? apart : rest).subset.push_back(data.row(sample));
  }
  return {std::move(rest), std::move(apart)};
}

std::string fingerprint(const Dataset& data) {
  constexpr Index kImages = 256;
  Checksum checksum;
  checksum.add(data.targets.values<const std::byte>());
  checksum.add(std::span(data.subset));
  for (Index sample = 0; sample < data.size(); sample += divide_up(data.size(), kImages)) {
    checksum.add(data.inputs.row(data.row(sample)));
  }
  return fmt::format("{} of {}, checksum {:08x}", counted(data.size(), "image"),
                     shape_text(data.inputs.shape), checksum.value());
}

void warn_of_doubts(const Dataset& data, Log& log) {
  for (const std::string& doubt : data.doubts) log.warn(doubt);
}

Dataset random_dataset(const Shape& shape, const Field& targets) {
  const Random random(0, Purpose::noise);
  Field inputs = Field::blank(targets.count, shape, Type::u8);
  inputs.divisor = 255;
  std::uint64_t counter = 0;
  for (std::byte& pixel : inputs.memory.bytes()) pixel = std::byte(random.bits(counter++));
  return {"random", inputs, targets};
}

}  // namespace covey
