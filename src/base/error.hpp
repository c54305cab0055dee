#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace covey {

/// How a command ends. The values are its exit status.
enum class Status { done = 0, failure = 1, usage = 2, stopped = 75 };

/// A failure whose message is written for the user: what, where, and what to do.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

/// An error that every rank of a group throws at the same point, so that the group stays usable
/// and only its chief needs to speak.
class AgreedError : public Error {
 public:
  using Error::Error;
};

/// The user's flags, files or launch are wrong.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(Status::usage, fmt::format(message, std::forward<Args>(args)...));
}

/// Work that was rightly asked for could not be done.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(Status::failure, fmt::format(message, std::forward<Args>(args)...));
}

/// The system's words for an `errno` value.
std::string system_message(int code);

/// The one that the present command has, for the message on running out of memory.
inline std::string_view option_for_less_memory = "--accumulate";

/// Any exception as an Error.
Error as_error(const std::exception& exception);

}  // namespace covey
