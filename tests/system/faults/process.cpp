#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

/// Sends covey the signal COVEY_EARLY_SIGNAL while its libraries are still being initialised.
[[gnu::constructor]] void signal_early() {
  const char* number = std::getenv("COVEY_EARLY_SIGNAL");
  if (number != nullptr && std::string_view(program_invocation_short_name) == "covey")
    kill(getpid(), static_cast<int>(std::strtol(number, nullptr, 10)));
}

/// With COVEY_ROUND_TO_ZERO, the processor computes other bits than its fellows.
[[gnu::constructor]] void round_to_zero() {
  if (std::getenv("COVEY_ROUND_TO_ZERO") != nullptr) std::fesetround(FE_TOWARDZERO);
}

/// With COVEY_WITHOUT_AVX512, Highway takes the processor for one that has nothing beyond AVX2.
[[gnu::constructor]] void hide_avx512() {
  constexpr std::int64_t kBeyondAvx2 = (1 << 9) - 1;
  void* disable_targets = dlsym(RTLD_DEFAULT, "_ZN3hwy14DisableTargetsEl");
  if (std::getenv("COVEY_WITHOUT_AVX512") != nullptr && disable_targets != nullptr)
    reinterpret_cast<void (*)(std::int64_t)>(disable_targets)(kBeyondAvx2);
}

}  // namespace

extern "C" int MPI_Abort(int communicator, int status) {
  if (syscall(SYS_gettid) != getpid()) std::fputs("MPI was called by a second thread\n", stderr);
  return reinterpret_cast<decltype(&MPI_Abort)>(dlsym(RTLD_NEXT, "MPI_Abort"))(communicator,
                                                                               status);
}

/// The rank COVEY_FREEZE_AT_EXIT freezes there.
extern "C" int MPI_Finalize() {
  const char *frozen = std::getenv("COVEY_FREEZE_AT_EXIT"), *rank = std::getenv("PMI_RANK");
  if (frozen != nullptr && rank != nullptr && std::string_view(frozen) == rank) raise(SIGSTOP);
  return reinterpret_cast<decltype(&MPI_Finalize)>(dlsym(RTLD_NEXT, "MPI_Finalize"))();
}
