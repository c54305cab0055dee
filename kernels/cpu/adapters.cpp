#include "kernels/cpu/adapters.hpp"

#include <algorithm>

#include "kernels/apart.hpp"

namespace covey::cpu {
namespace {

/// Memory that one kernel borrows.
class Loans {
 public:
  explicit Loans(Context& context) : context_(context) {}

  Tensor next(Index size, Type type) {
    held_.push_back(context_.spare(held_.size(), size * static_cast<Index>(size_of(type))));
    return {held_.back()->tensor().block, 0, size, type};
  }

  Kernel kernel_of(const op::Apart& apart, const CompileBare& compile_bare) const {
    std::vector<Kernel> all;
    all.reserve(apart.before.size() + 1 + apart.after.size());
    for (const op::Pass& pass : apart.before) all.push_back(compile(pass, context_));
    all.push_back(compile_bare(apart.bare));
    for (const op::Pass& pass : apart.after) all.push_back(compile(pass, context_));
    if (all.size() == 1) return all.front();
    return [kernel = in_turn(std::move(all)), held = held_] { kernel(); };
  }

 private:
  Context& context_;
  std::vector<std::shared_ptr<const Buffer>> held_;
};

}  // namespace

Kernel with_stages_apart(const op::Op& operation, Type type, Context& context,
                         const CompileBare& compile_bare) {
  Loans loans(context);
  const auto room = [&](Index size) { return loans.next(size, type); };
  return loans.kernel_of(op::taken_apart(operation, type, room), compile_bare);
}

Kernel in_float32(op::Op operation, Context& context, const CompileBare& compile_bare) {
  Loans loans(context);
  op::Apart apart;
  auto reads_left = std::ssize(operation.reads());  // which are visited first
  operation.for_each_tensor([&](Tensor& tensor) {
    const bool is_read = reads_left-- > 0;
    if (tensor.type != Type::bf16) return;
    const Tensor narrow = std::exchange(tensor, loans.next(tensor.size, Type::f32));
    if (is_read) apart.before.push_back(op::copy(narrow, tensor));
    if (!is_read) apart.after.push_back(op::copy(tensor, narrow));
  });
  apart.bare = operation;
  return loans.kernel_of(apart, compile_bare);
}

}  // namespace covey::cpu
