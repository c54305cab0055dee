#include "kernels/cpu/in_parts.hpp"

namespace covey::cpu {
namespace {

template <class Operation>
Kernel at_once(const Operation& /*whole*/, const op::InParts& /*o*/, Context& /*context*/) {
  return {};
}

/// Each part runs on one thread, with a kernel that knows of no others.
Kernel side_by_side(const std::vector<op::Op>& parts, Context& context) {
  const int threads = static_cast<int>(std::min<Index>(context.threads(), std::ssize(parts)));
  std::vector<Kernel> of_threads;
  Context::on_this_thread_alone([&] {
    for (int thread = 0; thread < threads; ++thread) {
      const auto [begin, end] = Range{0, std::ssize(parts)}.part(thread, threads);
      std::vector<Kernel> own;
      for (Index i = begin; i < end; ++i)
        own.push_back(compile_any(parts[i], context.of_thread(thread)));
      of_threads.push_back(in_turn(std::move(own)));
    }
  });
  return [=, &context] {
    context.parallel(threads, threads, [&](Range /*part*/, int thread) {
      Context::on_this_thread_alone(of_threads[thread]);
    });
  };
}

}  // namespace

Kernel compile_in_parts(const op::InParts& operation, Context& context) {
  const auto all_at_once = [&](const auto& whole) { return at_once(whole, operation, context); };
  op::Op whole = operation.whole;
  if (const std::optional<op::End> output = whole.output();
      !output || !op::has_sums(*output->stages)) {
    if (Kernel kernel = std::visit(all_at_once, whole)) return kernel;
  }
  std::vector<Kernel> kernels{side_by_side(operation.parts, context)};
  for (const op::Op& addition : operation.additions)
    kernels.push_back(compile_any(addition, context));
  return in_turn(std::move(kernels));
}

}  // namespace covey::cpu
