#include "kernels/cpu/cpu.hpp"

#include <hwy/targets.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/cpu/adapters.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/onednn.hpp"
#include "kernels/host_backend.hpp"

namespace covey {
namespace {

/// Highway's name for it. The better a target, the lower its bit.
std::int64_t target_of(InstructionSet set) {
  if (set == InstructionSet::baseline) return HWY_STATIC_TARGET;
  return set == InstructionSet::avx2 ? HWY_AVX2 : HWY_AVX3;
}

bool supports(std::int64_t target) { return (hwy::SupportedTargets() & target) != 0; }

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(int threads, Precision precision, cpu::Bf16 products)
      : is_narrow_(precision == Precision::bf16),
        products_(is_narrow_ ? products : cpu::Bf16::none),
        context_(threads),
        target_(hwy::SupportedAndGeneratedTargets().front()) {}

  Traits traits() const override {
    constexpr std::array kMeanings{"bf16 with products in float32", "bf16 by AVX512-BF16",
                                   "bf16 by AMX"};
    const char* precision =
        is_narrow_ ? kMeanings.at(static_cast<std::size_t>(products_)) : "float32";
    return {.description = fmt::format("cpu ({}, {})", hwy::TargetName(target_), precision),
            .activations = is_narrow_ ? Type::bf16 : Type::f32,
            .on_host = true,
            .takes_prologue = cpu::prologues_with(products_)};
  }

  Kernel compile(const op::Op& operation) override {
    return cpu::compile_any(operation, prepared());
  }

  Kernel compile_in_parts(const op::InParts& operation) override {
    return cpu::compile_in_parts(operation, prepared());
  }

  void keep_to(InstructionSet set) override {
    const std::string_view name = name_of(set, kInstructionSetNames);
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
    products_ = cpu::Bf16::none;  // no set has them, and processors differ in how they round
  }

 private:
  cpu::Context& prepared() {
    context_.multiply_by(products_);
    const bool has_pairs =
        products_ != cpu::Bf16::none && target_ == HWY_AVX3 && supports(HWY_AVX3_ZEN4);
    hwy::GetChosenTarget().Update(has_pairs ? target_ | HWY_AVX3_ZEN4 : target_);
    return context_;
  }

  bool is_narrow_;
  cpu::Bf16 products_;
  cpu::Context context_;
  std::int64_t target_;
};

/// The kernels that move most of a network's bytes do.
bool knows_bf16(op::Op operation) {
  const auto is_one_of = [&]<class... Ops>() {
    return (std::holds_alternative<Ops>(operation) || ...);
  };
  return !operation.inputs().empty() ||
         is_one_of.
         operator()<op::Zero, op::Map, op::Resample, op::Standardize, op::StandardizeBackward>();
}

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int threads, Precision precision, cpu::Bf16 products) {
  return std::make_unique<CpuBackend>(threads, precision, products);
}

// On Intel's processors, the vector instruction is no faster than float32.
cpu::Bf16 best_bf16() {
#if defined(__x86_64__)
  // Asking oneDNN would fix its instruction set, which a run may yet want to choose.
  if (__builtin_cpu_supports("amx-bf16")) return cpu::Bf16::tiles;
#endif
  return supports(HWY_AVX3_ZEN4) && !supports(HWY_AVX3_SPR) ? cpu::Bf16::vectors : cpu::Bf16::none;
}

InstructionSet widest_instruction_set() {
  for (const InstructionSet set : {InstructionSet::avx512, InstructionSet::avx2}) {
    if (supports(target_of(set))) return set;
  }
  return InstructionSet::baseline;
}

Kernel cpu::compile_any(const op::Op& operation, Context& context) {
  const auto as_it_is = [&](const op::Op& any) {
    return std::visit([&](const auto& o) { return compile(o, context); }, any);
  };
  return knows_bf16(operation) ? as_it_is(operation) : in_float32(operation, context, as_it_is);
}

}  // namespace covey
