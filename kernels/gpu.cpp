#include "kernels/gpu.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"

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

/// `suffix` is empty for the main one. Those for other versions of CUDA have their number.
std::string plugin_path(const std::string& suffix = "") {
  if (const char* path = named_plugin()) return path;
  return own_file().parent_path().parent_path() / ("lib/covey/libcovey-cuda" + suffix + ".so");
}

/// The newest major version of CUDA that the driver runs. Asking for it first spares CPU nodes the
/// loading of a gigabyte of libraries.
int cuda_of_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) refuse("this node has no NVIDIA driver (libcuda.so.1)");
  int version = 0;
  if (void* ask = dlsym(driver, "cuDriverGetVersion"))
    reinterpret_cast<int (*)(int*)>(ask)(&version);
  return version / 1000;
}

/// The one for the driver's own version comes first. It can run older ones too, which matters if
/// only their libraries are installed.
std::vector<std::string> plugins_to_try() {
  constexpr int kOldest = 12;
  if (named_plugin() != nullptr) return {plugin_path()};
  const int newest = cuda_of_driver();
  std::vector<std::string> paths{plugin_path(fmt::format("-{}", newest)), plugin_path()};
  for (int major = newest - 1; major >= kOldest; --major)
    paths.push_back(plugin_path(fmt::format("-{}", major)));
  std::erase_if(paths, [](const std::string& path) { return !exists(path); });
  return paths;
}

}  // namespace

bool has_cuda_plugin() { return exists(plugin_path()); }

const CudaPlugin& load_cuda_plugin() {
  if (!has_cuda_plugin())
    refuse("this Covey was built without CUDA (there is no {})", plugin_path());
  std::string complaint;
  for (const std::string& path : plugins_to_try()) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "covey_cuda_plugin") : nullptr;
    if (entry != nullptr) return *reinterpret_cast<decltype(&covey_cuda_plugin)>(entry)();
    if (complaint.empty()) complaint = dlerror();
  }
  refuse(
      "the CUDA backend did not load ({}); put cuBLAS, cuDNN 9 and NCCL on LD_LIBRARY_PATH, or "
      "install the wheel as covey[cuda12] or covey[cuda13]",
      complaint);
}

}  // namespace covey
