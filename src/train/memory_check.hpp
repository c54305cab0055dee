#pragma once

#include "data/stream.hpp"
#include "model/parameters.hpp"
#include "runtime/device.hpp"

namespace covey {

/// Refuses training that needs more memory than a rank's backend has room for, and names the
/// --accumulate that would fit. Collective; call it before anything is allocated.
void require_memory(const Device& device, const Model& model, const ParameterLayout& layout,
                    const SampleStream& stream, const TrainSettings& settings);

/// The scratch memory of training and of validation, for `samples` at a time on one rank.
std::size_t pass_bytes(const Backend& backend, const Model& model, const ParameterLayout& layout,
                       Index samples);

}  // namespace covey
