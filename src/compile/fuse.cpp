// Each fusion is one function, which is shown every operation of one type and rewrites those that
// fit its pattern. They serve any program, so the Hessian's gets them too.
#include <algorithm>

#include "compile/passes.hpp"
#include "compile/rewriter.hpp"
#include "kernels/pointwise.hpp"

namespace covey {
namespace {

using Place = Rewriter::Place;

/// A ReLU is open where its output is positive. So its derivative is a gate, which the fusions
/// below can move into other kernels, and its input need not be kept.
void relu_as_gates(Rewriter& program, Place place, const op::Activate& relu) {
  if (relu.function.kind != op::Function::relu) return;
  for (const Place reader : program.readers_of(relu.x)) {
    const auto slope = program.get<op::ActivateBackward>(reader);
    if (!slope || slope->function.kind != op::Function::relu || slope->x.block != relu.x.block)
      continue;
    program.replace(reader, op::Combine{.x = slope->dy, .merge = {.gate = relu.y}, .y = slope->dx});
  }
  program.replace(place, op::Combine{.x = relu.x, .relu = true, .y = relu.y});
}

/// A batch norm adds the shortcut of a residual block as it writes.
void add_into_batch_norm(Rewriter& program, Place place, const op::Combine& add) {
  if (!add.merge.addend || add.merge.gate || add.relu) return;
  for (const auto& [term, other] :
       {std::pair(add.merge.addend, add.x), {add.x, add.merge.addend}}) {
    const auto writer = program.private_writer_of(term);
    auto norm = program.get<op::Normalize>(writer);
    if (!norm || norm->addend || norm->relu) continue;
    norm->addend = other;
    norm->y = add.y;
    return program.join(*writer, place, *norm);
  }
}

/// Joins a Combine to the kernel that writes its `x`, if `absorb` can change that to do both.
template <class Absorb>
void into_writer(Rewriter& program, Place place, const op::Combine& combine, Absorb absorb) {
  const auto writer = program.private_writer_of(combine.x);
  if (!writer) return;
  op::Op both = *program.at(*writer);
  if (std::visit(absorb, both)) program.join(*writer, place, both);
}

/// Any kernel that has a `relu` rectifies as it writes.
void relu_into_writer(Rewriter& program, Place place, const op::Combine& relu) {
  if (!relu.relu || relu.merge.addend || relu.merge.gate) return;
  into_writer(program, place, relu, [&](auto& writer) {
    constexpr bool kCanRectify = requires { writer.relu; };
    if constexpr (kCanRectify) {
      writer.relu = true;
      writer.y = relu.y;
    }
    return kCanRectify;
  });
}

/// Any kernel that has a `merge` adds the gradient from other paths, and gates it, as it writes.
void merge_into_writer(Rewriter& program, Place place, const op::Combine& combine) {
  if (combine.relu) return;
  const auto absorb = [&](op::Merge& merge, Tensor& result) {
    if (merge.gate || (merge.addend && combine.merge.addend)) return false;
    merge = {merge.addend ? merge.addend : combine.merge.addend, combine.merge.gate};
    result = combine.y;
    return true;
  };
  into_writer(program, place, combine, [&]<class Op>(Op& writer) {
    if constexpr (std::is_same_v<Op, op::Combine>) {
      return !writer.relu && absorb(writer.merge, writer.y);
    } else if constexpr (requires { writer.merge; }) {
      return absorb(writer.merge, writer.dx);
    }
    return false;
  });
}

/// A ReLU before a max pool was open wherever the maximum is positive, and the maxima are fewer.
void gate_into_max_pool(Rewriter& program, Place place, const op::Combine& gating) {
  if (!gating.merge.gate || gating.merge.addend || gating.relu) return;
  const auto writer = program.private_writer_of(gating.x);
  auto backward = program.get<op::MaxPoolBackward>(writer);
  if (!backward || backward->gate) return;
  const auto pool = program.get<op::MaxPool>(program.writer_of(backward->taps));
  if (!pool || pool->x.block != gating.merge.gate.block) return;
  backward->gate = pool->y;
  backward->dx = gating.y;
  program.join(*writer, place, *backward);
}

/// The norm's backward sums can work out the activation's input again, if they are the first to
/// need its gradient.
void slope_into_norm(Rewriter& program, Place place, const op::Normalize& norm) {
  const auto slope = program.get<op::ActivateBackward>(place);
  const std::vector<Place> readers = slope ? program.readers_of(slope->dx) : std::vector<Place>();
  if (!slope || slope->x.block != norm.y.block || readers.empty()) return;
  const Place first = std::ranges::min(readers);
  auto sums = program.get<op::NormalizeBackwardWeights>(first);
  if (!sums || sums->after.dy || sums->x.block != norm.x.block ||
      sums->moments.block != norm.moments.block || sums->dy.block != slope->dx.block)
    return;
  sums->after = {slope->function, norm.weight, norm.bias, slope->dy};
  program.join(place, first, *sums);
}

/// A norm applies any activation as it writes, so that its own output is never stored.
void activation_into_norm(Rewriter& program, Place place, const op::Activate& activate) {
  const auto writer = program.writer_of(activate.x);
  auto norm = program.get<op::Normalize>(writer);
  if (!norm || norm->addend || norm->relu || norm->activation) return;
  const std::vector<Place> readers = program.readers_of(activate.x);
  if (readers.size() == 2) slope_into_norm(program, std::ranges::max(readers), *norm);
  if (!program.private_writer_of(activate.x)) return;
  norm->activation = activate.function;
  norm->y = activate.y;
  program.join(*writer, place, *norm);
}

/// A norm's backward sums finish a convolution's gradient, if they are the first to read it.
void merge_into_norm(Rewriter& program, Place place, const op::ConvBackwardData& conv) {
  const std::vector<Place> readers = program.readers_of(conv.dx);
  if ((!conv.merge.addend && !conv.merge.gate) || readers.empty()) return;
  const Place first = std::ranges::min(readers);
  auto sums = program.get<op::NormalizeBackwardWeights>(first);
  if (!sums || sums->after.dy || sums->dy.block != conv.dx.block || sums->dy.size != conv.dx.size)
    return;
  op::ConvBackwardData plain = conv;
  sums->pending = std::exchange(plain.merge, {});
  program.replace(place, plain);
  program.replace(first, *sums);
}

/// The Hessian's two terms are added as they go into its sums.
void add_into_sums(Rewriter& program, Place place, const op::Accumulate& sum) {
  const auto writer = program.private_writer_of(sum.x);
  const auto add = program.get<op::Combine>(writer);
  if (!add || add->merge.gate || add->relu) return;
  program.join(*writer, place, op::Accumulate{add->x, add->merge.addend, sum.sums});
}

template <class Op>
void apply(void (*fusion)(Rewriter&, Place, const Op&), Rewriter& program) {
  for (Place place = 0; place < program.size(); ++place) {
    if (const auto operation = program.get<Op>(place)) fusion(program, place, *operation);
  }
}

}  // namespace

void fuse(Program& program, NormFusions norms_take) {
  Rewriter rewriter(program);
  apply(relu_as_gates, rewriter);
  apply(add_into_batch_norm, rewriter);
  apply(relu_into_writer, rewriter);
  apply(merge_into_writer, rewriter);
  apply(gate_into_max_pool, rewriter);
  apply(add_into_sums, rewriter);
  if (norms_take.activations) apply(activation_into_norm, rewriter);
  if (norms_take.merges) apply(merge_into_norm, rewriter);
  rewriter.finish();
}

}  // namespace covey
