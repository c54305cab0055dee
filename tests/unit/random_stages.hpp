#pragma once

#include "tests/unit/trial.hpp"

namespace covey::test {

op::Images images_of(Index batch, const ImageShape& shape);

/// One tensor, or for a backend that takes them, often parts of several.
op::Strips some_strips(Trial& t, const op::Images& shape);
/// Up to so many of all kinds but stores and sums.
op::Stages some_stages(Trial& t, const op::Images& shape, Index most);

/// As often as not with stages, if the backend takes prologues.
op::Input some_input(Trial& t, const op::Images& shape);
/// Likewise, and perhaps with sums before and after its store.
op::Output some_output(Trial& t, const op::Images& shape);

}  // namespace covey::test
