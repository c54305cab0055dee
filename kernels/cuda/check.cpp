#include "kernels/cuda/check.hpp"

#include "base/error.hpp"

namespace covey::cuda {
namespace {

bool abandoned = false;

}  // namespace

void call_failed(std::string_view library, std::string_view complaint, std::source_location where) {
  const std::string_view path = where.file_name();
  fail("{} failed at {}:{}: {}; `covey doctor` checks the GPUs, and --device cpu does without them",
       library, path.substr(path.rfind('/') + 1), where.line(), complaint);
}

void check(cudaError_t status, std::source_location where) {
  if (status != cudaSuccess) call_failed("CUDA", cudaGetErrorString(status), where);
}

void abandon_gpu() { abandoned = true; }
bool gpu_abandoned() { return abandoned; }

}  // namespace covey::cuda
