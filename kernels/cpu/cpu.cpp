#include "kernels/cpu/cpu.hpp"

#include <hwy/targets.h>

#include "kernels/cpu/kernels.hpp"
#include "kernels/host_backend.hpp"

namespace covey {
namespace {

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(int threads) : context_(threads) {}

  Traits traits() const override {
    const std::string simd = hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
    return {"cpu (" + simd + ", float32)", Type::f32, Type::f32, true};
  }

  Kernel compile(const op::Op& operation) override {
    return std::visit([&](const auto& o) { return cpu::compile(o, context_); }, operation);
  }

 private:
  cpu::Context context_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace covey
