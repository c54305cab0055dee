#pragma once

#include "compile/rewriter.hpp"
#include "kernels/backend.hpp"

/// The rewrites that `fuse` is made of. Each is shown every instruction in turn, and changes those
/// that fit its pattern. None may look at the number of samples, since all ranks must reach their
/// sums in one order, and round at the same places.
namespace covey::fusions {

using Place = Rewriter::Place;
using Fusion = void (*)(Rewriter& program, Place place, TakesPrologue takes_prologue);

// ---- Of what operations read, in fuse_operands.cpp

/// Reads the strips themselves, in place of their concatenation or of a slice.
void read_strips(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// A stage maps its other operand itself, so that a norm's output need not be kept for its slope.
void map_operands(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// A rectifier's output tells its slope as well as its input does, which then need not be stored.
void slope_from_output(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// One before a max pool had the slope of the maximum, and the maxima are fewer.
void slope_before_max_pool(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// A sum multiplies as it reads.
void product_into_sum(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// The Hessian's two terms are added as they go into its sums.
void add_into_sums(Rewriter& program, Place place, TakesPrologue takes_prologue);

/// A convolution with little arithmetic for each value takes both its gradients at once.
void join_gradients(Rewriter& program, Place place, TakesPrologue takes_prologue);

// ---- Of passes, in fuse_passes.cpp

/// A pass joins the epilogue of the kernel that makes its input. One that takes no prologue does
/// its epilogue as a pass too, so that is left for last where other kernels take them.
template <bool kOfAnyKernel>
void into_epilogue(Rewriter& program, Place place, TakesPrologue takes_prologue);
/// A pass joins the prologues of all its readers, or else that of the first, which then stores it.
void into_prologues(Rewriter& program, Place place, TakesPrologue takes_prologue);

/// Whether the stages of `pass` can go to that end of an operation. A Pass that does not mind its
/// shape takes theirs.
bool fit_shapes(op::Op& operation, const op::End& end, const op::Pass& pass);

}  // namespace covey::fusions
