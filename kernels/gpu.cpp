#include "kernels/gpu.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"

namespace covey {
namespace {

const char* named_plugin() {
  const char* path = std::getenv("COVEY_CUDA_PLUGIN");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

/// The file that holds this code: bin/covey, or lib/libcovey.so in someone else's program.
std::filesystem::path own_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && *object->l_name != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", ignored);
}

std::filesystem::path plugin_path() {
  if (const char* path = named_plugin()) return path;
  return own_file().parent_path().parent_path() / "lib/covey/libcovey-cuda.so";
}

}  // namespace

bool has_cuda_plugin() {
  std::error_code ignored;
  return std::filesystem::exists(plugin_path(), ignored);
}

const CudaPlugin& load_cuda_plugin() {
  const std::string path = plugin_path();
  if (!has_cuda_plugin()) refuse("this Covey was built without CUDA (there is no {})", path);
  // Asking for the driver first spares CPU nodes the loading of a gigabyte of libraries.
  if (named_plugin() == nullptr && dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    refuse("this node has no NVIDIA driver (libcuda.so.1)");
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "covey_cuda_plugin") : nullptr;
  if (entry == nullptr) {
    refuse("the CUDA backend did not load ({}); put cuBLAS, cuDNN 9 and NCCL on LD_LIBRARY_PATH",
           dlerror());
  }
  return *reinterpret_cast<decltype(&covey_cuda_plugin)>(entry)();
}

}  // namespace covey
