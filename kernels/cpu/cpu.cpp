#include "kernels/cpu/cpu.hpp"

#include <hwy/targets.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/host_backend.hpp"

namespace covey {
namespace {

/// Highway's name for it. The better a target, the lower its bit.
std::int64_t target_of(InstructionSet set) {
  if (set == InstructionSet::baseline) return HWY_STATIC_TARGET;
  return set == InstructionSet::avx2 ? HWY_AVX2 : HWY_AVX3;
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(int threads, Precision precision)
      : context_(threads,
                 precision == Precision::bf16 ? cpu::bf16_instructions() : cpu::Bf16::none),
        target_(hwy::SupportedAndGeneratedTargets().front()) {}

  Traits traits() const override {
    return {fmt::format("cpu ({}, {})", hwy::TargetName(target_), rounds() ? "bf16" : "float32"),
            Type::f32, Type::f32, true};
  }

  Kernel compile(const op::Op& operation) override {
    hwy::GetChosenTarget().Update(target_);
    return cpu::compile_any(operation, context_);
  }

  Kernel compile_in_parts(const op::InParts& operation) override {
    hwy::GetChosenTarget().Update(target_);
    return cpu::compile_in_parts(operation, context_);
  }

  void keep_to(InstructionSet set) override {
    const std::string_view name = name_of(set, kInstructionSetNames);
    if (rounds()) refuse("on a CPU, --exact and --instruction-set need --precision fp32");
    if (const InstructionSet widest = widest_instruction_set(); widest < set) {
      refuse("the work is to keep to --instruction-set {}, but the processor has only {}", name,
             name_of(widest, kInstructionSetNames));
    }
    if (!cpu::keep_onednn_to(set)) {
      refuse(
          "--instruction-set is {}, but oneDNN has already worked with another in this process, "
          "and cannot change; give all its runs the same",
          name);
    }
    target_ = target_of(set);
  }

 private:
  bool rounds() const { return context_.bf16() != cpu::Bf16::none; }

  cpu::Context context_;
  std::int64_t target_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int threads, Precision precision) {
  return std::make_unique<CpuBackend>(threads, precision);
}

bool cpu_multiplies_bf16() { return cpu::bf16_instructions() != cpu::Bf16::none; }

InstructionSet widest_instruction_set() {
  for (const InstructionSet set : {InstructionSet::avx512, InstructionSet::avx2}) {
    if ((hwy::SupportedTargets() & target_of(set)) != 0) return set;
  }
  return InstructionSet::baseline;
}

Kernel cpu::compile_any(const op::Op& operation, Context& context) {
  return std::visit([&](const auto& o) { return compile(o, context); }, operation);
}

}  // namespace covey
