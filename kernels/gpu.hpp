#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/precision.hpp"
#include "kernels/sums.hpp"

/// The executable's side of the CUDA plug-in. Only the plug-in depends on NVIDIA's libraries, so
/// one build runs on nodes with and without them.
namespace covey {

struct GpuSettings {
  int ordinal = 0;  ///< among the GPUs that this process sees
  int sharers = 1;  ///< the ranks that use this GPU, and divide its memory
  Precision precision = Precision::fp32;
};

/// A backend that is called only from the thread that opened it.
class GpuBackend : public Backend {
 public:
  /// Makes a call to NCCL, which may block on other ranks.
  using Caller = void (*)(const Kernel& call);

  /// The address at which this rank awaits the others for one `connect`.
  virtual std::string invite() = 0;
  /// Sums through NCCL. Collective over `ranks` processes that have a GPU each, and the same
  /// invitation. The backend outlives the result.
  virtual std::unique_ptr<Sums> connect(const std::string& invitation, int rank, int ranks,
                                        Caller caller) = 0;
};

struct CudaPlugin {
  /// The UUIDs of the GPUs that this process sees, by ordinal. It puts nothing on any of them.
  /// If there is none, or one is too old, throws an Error that says why.
  std::vector<std::string> (*visible_gpus)();
  /// Where its card sits in the node. The MIG slices of a card have the same.
  std::string (*bus_address)(int ordinal);
  std::unique_ptr<GpuBackend> (*open)(const GpuSettings& settings);
};

/// Whether the plug-in was built and lies where it belongs. It may still be unusable here.
bool has_cuda_plugin();

/// Loads the plug-in for good, or throws an Error that says what is missing.
/// The environment variable COVEY_CUDA_PLUGIN names another file to load.
const CudaPlugin& load_cuda_plugin();

}  // namespace covey

/// The one symbol that the plug-in exports.
extern "C" [[gnu::visibility("default")]] const covey::CudaPlugin* covey_cuda_plugin();
