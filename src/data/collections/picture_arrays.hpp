#pragma once

#include "data/collections/preparation.hpp"
#include "data/opening.hpp"

namespace covey {

/// Inspects and prepares the chief's collection, and gives it as the arrays that a packed file of
/// it has. Collective.
OpenData open_pictures(const Group& group, Collection collection, const ReadOptions& options,
                       const ModelClues& model);

/// The same for one that is inspected, on one rank.
OpenData arrays_of(Collection collection, const Preparation& preparation,
                   const ReadOptions& options);

}  // namespace covey
