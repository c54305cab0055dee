#include "kernels/cpu/onednn.hpp"

namespace covey::cpu {
namespace {

using Isa = dnnl::cpu_isa;

bool has(Isa isa) {
  return (static_cast<unsigned>(isa) & ~static_cast<unsigned>(dnnl::get_effective_cpu_isa())) == 0;
}

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// What later processors add to a set is for other types than float32.
bool keep_onednn_to(InstructionSet set) {
  constexpr std::array kLimits{Isa::sse41, Isa::avx2, Isa::avx512_core};
  dnnl::set_max_cpu_isa(kLimits.at(static_cast<std::size_t>(set)));
  return set == (has(Isa::avx512_core) ? InstructionSet::avx512
                 : has(Isa::avx2)      ? InstructionSet::avx2
                                       : InstructionSet::baseline);
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

dnnl::memory::desc floats(const dnnl::memory::dims& dims, dnnl::memory::format_tag layout) {
  return {dims, dnnl::memory::data_type::f32, layout};
}

dnnl::memory Primitives::bind(const dnnl::memory::desc& layout, const Tensor& tensor) {
  return tensor ? dnnl::memory(layout, engine(), tensor.data<void>()) : dnnl::memory();
}

dnnl::memory Primitives::temporary(const dnnl::memory::desc& layout) {
  temporaries_.emplace_back(dnnl::memory(layout, engine(), DNNL_MEMORY_NONE), workspace_bytes_);
  workspace_bytes_ += round_up(static_cast<Index>(layout.get_size()), 4096);
  context_->reserve(workspace_bytes_);
  return temporaries_.back().first;
}

dnnl::memory Primitives::in_layout(const dnnl::memory::desc& layout, const dnnl::memory& memory) {
  if (memory.get_desc() == layout) return memory;
  dnnl::memory reordered = temporary(layout);
  add_reorder(memory, reordered);
  return reordered;
}

void Primitives::add(const dnnl::primitive_desc_base& descriptor, Arguments arguments) {
  if (const auto scratch = descriptor.scratchpad_desc(); scratch.get_size() > 0) {
    arguments.emplace_back(DNNL_ARG_SCRATCHPAD, temporary(scratch));
  }
  Call call{dnnl::primitive(descriptor.get()), std::move(arguments), {}};
  for (const auto& [role, memory] : call.owned) {
    if (memory) call.arguments.push_back({role, memory.get()});
  }
  calls_.push_back(std::move(call));
}

void Primitives::add_reorder(const dnnl::memory& from, const dnnl::memory& to) {
  add(dnnl::reorder::primitive_desc(from, to, attributes()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

void Primitives::operator()() const {
  for (const auto& [memory, offset] : temporaries_) {
    memory.set_data_handle(context_->workspace<std::byte>() + offset);
  }
  for (const Call& call : calls_) {
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(call.primitive.get(), stream_.get(),
                               static_cast<int>(call.arguments.size()), call.arguments.data()),
        "oneDNN could not run a primitive");
  }
}

}  // namespace covey::cpu
