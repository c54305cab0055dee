#include <utf8proc.h>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"

namespace covey {
namespace {

/// What is not UTF-8 stays as it is.
std::string mapped(const std::string& text, int more) {
  utf8proc_uint8_t* letters = nullptr;
  const auto length = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &letters,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more));
  const std::unique_ptr<void, void (*)(void*)> owner(letters, std::free);
  return length < 0 ? text : std::string(letters, letters + length);
}

}  // namespace

std::string composed(const std::string& text) { return mapped(text, 0); }

std::string caseless(const std::string& text) { return mapped(text, UTF8PROC_CASEFOLD); }

}  // namespace covey
