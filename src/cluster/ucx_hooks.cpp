#include "cluster/ucx_hooks.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace covey {

// The C library is not initialised yet: getenv sees nothing, and what setenv does is undone.
void skip_ucx_hooks(int /*count*/, char** arguments, char** environment) {
  std::size_t size = 0;
  while (environment[size] != nullptr) ++size;
  const std::span variables(environment, size);
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(variables,
                               [&](std::string_view text) { return text.starts_with(start); });
  };

  if (has("UCX_MEM_EVENTS=") || dlsym(RTLD_DEFAULT, "ucm_set_event_handler") == nullptr) return;
  if (has("PMI") && access("/dev/infiniband", F_OK) == 0) return;
  // A tool such as valgrind, or a loader that was run by hand, would be left behind.
  if (has("LD_PRELOAD=") || getauxval(AT_BASE) == 0) return;

  std::array<const char*, 4096> extended{"UCX_MEM_EVENTS=no"};
  if (size + 2 > extended.size()) return;
  std::ranges::copy(variables, extended.begin() + 1);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the path over as a number
  const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  execve(program, arguments, const_cast<char**>(extended.data()));
}

}  // namespace covey
