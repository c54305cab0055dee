#pragma once

#include "data/sample_set.hpp"

/// Knowing samples again, wherever their files have moved and however they are stored.
namespace covey {

/// At a glance: their number and shape, some inputs, and all targets if those are in memory.
std::string fingerprint(const SampleSet& data);

/// Of all the bytes that the fingerprint leaves out. It reads the samples unless the data has their
/// checksums. Collective.
std::string digest(const Group& group, const SampleSet& data);

/// The checksums of some thousands of a set's leading inputs, by which its samples are found in
/// other sets, in any order and with any targets. Blank ones are left out, since any set may have
/// those.
using Witnesses = std::vector<std::uint32_t>;

/// Of data that was read with a memo, together with those of `earlier` data.
Witnesses witnesses_of(const SampleSet& data, Witnesses earlier = {});

/// The same for the names of groups.
Witnesses witnesses_of(const std::vector<std::string>& names, Witnesses earlier = {});

/// Whether more of the samples are among the witnesses than stray duplicates would explain. False
/// for data that lacks its checksums.
bool is_witnessed(const SampleSet& data, const Witnesses& witnesses);
/// Whether any of the names is.
bool is_witnessed(const std::vector<std::string>& names, const Witnesses& witnesses);

}  // namespace covey
