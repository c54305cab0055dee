#pragma once

#include "tests/unit/trial.hpp"

namespace covey::test {

/// Mostly small, and now and then enough for several threads.
Index some_batch(Trial& t);
/// Around the vector widths as often as not.
Index some_channels(Trial& t);

/// Non-square, strided and dilated windows, with padding that may differ from side to side. Some
/// are on small volumes.
op::Sliding some_sliding(Trial& t, bool dilated);
op::Sliding some_depthwise_convolution(Trial& t);
op::Sliding some_one_by_one(Trial& t);
/// The kinds of shape that have kernels of their own, equally often.
op::Sliding some_convolution(Trial& t);

}  // namespace covey::test
