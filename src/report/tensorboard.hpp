#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"

/// The contents of TensorBoard's event files: records, each with one Event message.
namespace covey::tensorboard {

/// What a file begins with.
std::string opening();

/// Makes readers forget the steps from `first_step` on.
std::string restart(Index first_step);

/// The scalars of a step or an epoch of the metrics.
std::string record(const Json& event);

/// The length of the sound records at the start of one of our files, up to and with `step`. An
/// epoch that ends on that step counts only `with_epoch`.
std::size_t length_until(std::string_view file, Index step, bool with_epoch);

}  // namespace covey::tensorboard
