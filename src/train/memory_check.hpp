#pragma once

#include "runtime/device.hpp"
#include "train/problem.hpp"

namespace covey {

/// Refuses training that needs more memory than a rank's backend has room for, and names the
/// --accumulate that would fit. Collective; call it before anything is allocated.
void require_memory(const Device& device, const Problem& problem, const SampleStream& stream,
                    const TrainSettings& settings, const std::optional<Parts>& parts);

/// The scratch memory of training and of validation, for `samples` at a time on one rank.
std::size_t scratch_bytes(const Backend& backend, const Problem& problem, Index samples,
                          const std::optional<Parts>& parts);

}  // namespace covey
