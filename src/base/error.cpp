#include "base/error.hpp"

#include <new>
#include <system_error>

namespace covey {

std::string system_message(int code) { return std::generic_category().message(code); }

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {Status::failure, "out of memory; ask for more, or take less at a time with " +
                                 std::string(option_for_less_memory)};
  }
  return {Status::failure, exception.what()};
}

}  // namespace covey
