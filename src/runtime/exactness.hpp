#pragma once

#include "base/parts.hpp"
#include "runtime/device.hpp"

namespace covey {

/// What --exact and --instruction-set ask for.
struct Exactness {
  std::optional<bool> wanted;  ///< nothing if the option was left out
  std::optional<Index> parts;
  std::optional<InstructionSet> instruction_set;

  explicit operator bool() const { return wanted.value_or(false); }

  /// How `group` shares this many samples, if it is to be exact.
  std::optional<Parts> parts_of(Index samples, const Group& group) const;
};

Options options_of(Exactness& exactness);

/// Enough to keep some ranks busy, and few enough to cost little.
Index default_parts(Index samples);

/// The widest that all ranks have. Collective.
InstructionSet common_instruction_set(const Group& group);

/// Does nothing without a set. Refuses one that some rank lacks, and then adds the `remedy`.
/// Collective.
void keep_to(const Device& device, std::optional<InstructionSet> set, std::string_view remedy,
             Log& log);

/// Logs how the ranks share the parts of so many samples. Warns of ranks that get none, and of
/// those of this rank's `threads` that would each take parts but get none. Collective.
void tell_of_parts(const Group& group, const Parts& parts, Index samples, int threads, Log& log);

/// All ranks have computed the same, and `checksum` is that of this one's result. Refuses to go on
/// unless they agree, and names a rank that differs from most. Collective.
void require_same_bits(const Device& device, std::uint32_t checksum);

}  // namespace covey
