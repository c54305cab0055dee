#pragma once

#include "train/train.hpp"

/// What --exact and --instruction-set need before the first step.
namespace covey {

/// The one that this launch keeps to. It is the run's, unless some rank lacks that and other bits
/// are accepted. Collective.
std::optional<InstructionSet> instruction_set_of(const Group& group, const Run& run);

/// Holds the device to that instruction set. For an exact run, it logs how the ranks share the
/// parts, and warns of ranks and threads that get none. Collective.
void adapt_device(const Device& device, const Run& run, Log& log);

/// Has each rank take the same step by itself, on one part of the first batch, and requires the
/// same bits of all. Returns their checksum, which other launches of the run must match.
/// Collective.
std::uint32_t trial_step(const Device& device, const Problem& problem, TrainSettings settings);

}  // namespace covey
