#include "formats/onnx/plugin.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace covey {

void* onnx_plugin_entry(const char* name) {
  void* plugin = dlopen("$ORIGIN/../lib/covey/libcovey-onnx.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = plugin != nullptr ? dlsym(plugin, name) : nullptr;
  if (entry == nullptr) {
    refuse("the ONNX plug-in did not load ({}); Covey must be built where CMake finds ONNX",
           dlerror());
  }
  return entry;
}

}  // namespace covey
