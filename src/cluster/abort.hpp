#pragma once

#include <string_view>

#include "base/error.hpp"

namespace covey {

/// Writes "covey: error: " and the message to standard error.
void print_error(std::string_view message);

/// Ends this process without a word, after the few seconds that an abort under way may need.
[[noreturn]] void exit_soon(Status status);

/// Prints any `message` and ends every rank, without their help. Any thread may call it. This
/// process is gone within seconds even if MPI or the output hangs.
[[noreturn]] void abort_job(Status status, std::string_view message);

}  // namespace covey
