#pragma once

#include "base/options.hpp"

namespace covey {

/// The end of a message on an unknown flag, from its punctuation on: what Covey has for a word of
/// PyTorch's or Keras's, or else a close name among the options, if there is one.
std::string advice_on(std::string flag, const Options& options);

}  // namespace covey
