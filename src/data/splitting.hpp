#pragma once

#include <span>
#include <vector>

#include "base/index.hpp"

/// Dividing samples into parts that resemble each other. `strata` has a number for each sample, of
/// which every part is to get its share. `groups` is empty, or numbers from 0 the sets of samples
/// that must stay together; the parts are then as even as that allows.
namespace covey {

/// Each sample's fold, from 1 to `folds`. Without groups the folds' sizes differ by at most one,
/// and so do their shares of each stratum.
std::vector<Index> stratified_folds(std::span<const Index> strata, std::span<const Index> groups,
                                    Index folds, std::uint64_t seed);

/// Whether each sample is among the `count` that are held out.
std::vector<bool> stratified_choice(std::span<const Index> strata, std::span<const Index> groups,
                                    Index count, std::uint64_t seed);
/// The same for `size` samples, with no regard to what they are.
std::vector<bool> random_choice(Index size, Index count, std::uint64_t seed);

}  // namespace covey
