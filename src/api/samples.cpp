#include "api/samples.hpp"

#include <fmt/ranges.h>

namespace covey::v1 {
namespace {

StoredArray stored(const ArrayView& view, const std::string& name) {
  constexpr std::array kKinds{Element::Kind::natural, Element::Kind::integer, Element::Kind::real};
  StoredArray array{.name = name,
                    .file = kInMemory,
                    .origin = "the array " + name,
                    .dims = view.shape,
                    .element = {kKinds.at(static_cast<std::size_t>(view.kind)), view.value_bytes}};
  const std::size_t values = view.bytes.size() / view.value_bytes;
  if (array.size() != static_cast<double>(values)) {
    refuse("{} has {}, which do not fill its shape {}", array.origin,
           counted(static_cast<Index>(values), "value"), view.shape);
  }
  array.read = [bytes = view.bytes](const Sink& sink) { sink(bytes); };
  return array;
}

}  // namespace

void add_split(ReadOptions& reading, const Samples& samples, const std::string& split) {
  reading.arrays.push_back(stored(samples.inputs, split + "inputs"));
  if (samples.targets) reading.arrays.push_back(stored(*samples.targets, split + "targets"));
  for (const auto& [name, view] : samples.more)
    reading.arrays.push_back(stored(view, split + name));
}

}  // namespace covey::v1
