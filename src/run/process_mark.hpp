#pragma once

#include <string>

namespace covey {

/// One line that tells this process from every other, anywhere and at any time.
std::string own_process_mark();

/// Whether the process whose mark begins `text` has certainly ended. That can only be known of one
/// that ran on this host, since it last booted, and in this container.
bool has_provably_ended(const std::string& text);

}  // namespace covey
