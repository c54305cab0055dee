#include "cluster/launch/spinning.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace covey {

void restart_with_short_spins(char** arguments, char** environment) {
  std::vector<char*> variables;
  for (; *environment != nullptr; ++environment) {
    const std::string_view variable = variables.emplace_back(*environment);
    if (variable.starts_with("GOMP_SPINCOUNT=") || variable.starts_with("OMP_WAIT_POLICY=")) return;
  }
  // With fewer, the threads of an idle node fall asleep between two kernels.
  std::string spins = "GOMP_SPINCOUNT=1000";
  variables.insert(variables.end(), {spins.data(), nullptr});
  // NOLINTNEXTLINE(performance-no-int-to-ptr): /proc/self/exe would rename the process
  execve(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), arguments, variables.data());
}

}  // namespace covey
