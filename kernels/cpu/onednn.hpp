#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/cpu/context.hpp"

namespace covey::cpu {

const dnnl::engine& engine();

/// False if it is too late: oneDNN settles on its instructions once in a process.
bool keep_onednn_to(InstructionSet set);

/// Attributes that make a primitive take its scratch memory from us.
dnnl::primitive_attr attributes();

dnnl::memory::desc floats(const dnnl::memory::dims& dims, dnnl::memory::format_tag layout);

/// Builds a kernel from oneDNN primitives that run one after another.
class Primitives {
 public:
  using Arguments = std::vector<std::pair<int, dnnl::memory>>;

  explicit Primitives(Context& context) : context_(&context) {}

  /// A tensor in the given layout; empty memory if it is absent.
  static dnnl::memory bind(const dnnl::memory::desc& layout, const Tensor& tensor);
  /// Memory in the context's workspace.
  dnnl::memory temporary(const dnnl::memory::desc& layout);
  /// `memory` if it has this layout, or else a temporary that it is now reordered into.
  dnnl::memory in_layout(const dnnl::memory::desc& layout, const dnnl::memory& memory);

  void add(const dnnl::primitive_desc_base& descriptor, Arguments arguments);
  void add_reorder(const dnnl::memory& from, const dnnl::memory& to);

  /// Runs them all.
  void operator()() const;

 private:
  struct Call {
    dnnl::primitive primitive;
    Arguments owned;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  Context* context_;
  dnnl::stream stream_{engine()};
  std::vector<Call> calls_;
  std::vector<std::pair<dnnl::memory, std::size_t>> temporaries_;  ///< with their offsets
  std::size_t workspace_bytes_ = 0;
};

}  // namespace covey::cpu
