#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <source_location>
#include <string_view>
#include <type_traits>

/// Failures and ownership, for all of NVIDIA's libraries.
namespace covey::cuda {

/// Throws an Error that names the library, its complaint and the line that called it.
[[noreturn]] void call_failed(std::string_view library, std::string_view complaint,
                              std::source_location where);

void check(cudaError_t status, std::source_location where = std::source_location::current());

/// Stops releasing anything for the rest of the process. Releases wait for the GPU, so with a
/// kernel stuck in a failed collective they would keep the error from ever being reported.
void abandon_gpu();
bool gpu_abandoned();

template <auto destroy>
struct Release {
  // A release fails only after an earlier error, which is the one to report.
  void operator()(auto* handle) const {
    if (!gpu_abandoned()) static_cast<void>(destroy(handle));
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<destroy>>;

}  // namespace covey::cuda
