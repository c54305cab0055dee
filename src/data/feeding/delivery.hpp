#pragma once

#include <functional>

#include "data/arrays/stored_array.hpp"
#include "data/feeding/manifest.hpp"
#include "data/sample_set.hpp"

namespace covey {

/// Some samples that a worker or the script has loaded.
struct Delivery {
  SampleSet samples;
  Index epochs_done = 0;  ///< once they are trained on, if they are a whole batch
};

/// Makes one of the bytes that python/covey/feeding/deliveries.py writes, which it does not keep.
using Unpack = std::function<Delivery(std::span<const std::byte>)>;

/// Reads arrays as those of the sample were read. Messages call them by the title.
using ReadArrays = std::function<SampleSet(const std::string& title, std::vector<StoredArray>)>;

/// For deliveries like the `sample`, whose `arrays` are those of the manifest's folder.
Unpack unpacker(const Manifest& manifest, const std::vector<StoredArray>& arrays,
                const SampleSet& sample, const ReadArrays& read, bool may_differ_in_size);

/// Its inputs, and then the targets and weights of each output. Some may be absent.
template <class Samples>
auto fields_in(Samples& samples) {
  std::vector<decltype(&samples.inputs[0].inputs)> fields;
  fields.reserve(samples.inputs.size() + 2 * samples.targets.size());
  for (auto& input : samples.inputs) fields.push_back(&input.inputs);
  for (auto& output : samples.targets)
    fields.insert(fields.end(), {&output.values, &output.weights});
  return fields;
}

/// Whether later samples may lack some of these targets, which are the first samples'.
inline bool may_have_gaps(const Field& targets) {
  return targets.has_gaps || targets.type >= Type::f32;
}

}  // namespace covey
