#pragma once

#include "api/bridge.hpp"
#include "data/read_options.hpp"

namespace covey::v1 {

/// What stands for the path of such data in messages and in a run's settings.
inline constexpr const char* kInMemory = "(memory)";

/// Has the samples read as if a file held them, under names that begin with `split`.
void add_split(ReadOptions& reading, const Samples& samples, const std::string& split = "");

}  // namespace covey::v1
