// Rounding depends on how samples are grouped in only a few operations. This pass groups them by
// the parts of the whole batch, which are the same on any layout of ranks.
#include "compile/passes.hpp"

namespace covey {
namespace {

/// The members of an operation that differ from part to part.
struct Members {
  Index* batch = nullptr;
  std::vector<Tensor*> by_sample;
  std::vector<Tensor*> gradients;  ///< which are sums over the samples
  Tensor* sums = nullptr;          ///< likewise, but f64
};

template <class Op, class... Listed>
concept OneOf = (std::same_as<Op, Listed> || ...);

/// These treat each sample alone and alike, or see none. A kernel that is missing here does not
/// compile.
template <
    OneOf<op::Zero, op::Combine, op::Map, op::MatMul, op::Gather, op::Noise, op::Activate,
          op::ActivateBackward, op::Dropout, op::MaxPool, op::MaxPoolBackward, op::AveragePool,
          op::AveragePoolBackward, op::Moments, op::Normalize, op::NormalizeBackwardData,
          op::AssembleBatch, op::AssembleTargets, op::Overlaps, op::SumRuns, op::Loss,
          op::SumOfSquares, op::Penalize, op::Update, op::AverageWeights, op::MaxPoolTangent,
          op::Accumulate, op::Resample, op::SetMeans, op::Standardize, op::TrustedStep, op::Warp>
        Op>
Members members_of(Op& /*needs_no_cutting*/) {
  return {};
}

template <class Forward>
  requires std::same_as<Forward, op::Conv> || std::same_as<Forward, op::Dense>
Members members_of(Forward& o) {
  return {&o.shape.batch, {&o.x, &o.y}};
}
template <class Backward>
  requires std::same_as<Backward, op::ConvBackwardData> ||
           std::same_as<Backward, op::DenseBackwardData>
Members members_of(Backward& o) {
  return {&o.shape.batch, {&o.dy, &o.merge.addend, &o.merge.gate, &o.dx}};
}
template <class Backward>
  requires std::same_as<Backward, op::ConvBackwardWeights> ||
           std::same_as<Backward, op::DenseBackwardWeights>
Members members_of(Backward& o) {
  return {&o.shape.batch, {&o.x, &o.dy}, {&o.dweight, &o.dbias}};
}
Members members_of(op::Reduce& o) {
  if (o.kind != op::Reduce::Kind::sum_of_samples) return {};
  return {&o.shape.length, {&o.x, &o.factor}, {&o.y}};
}

Members members_of(op::Scatter& o) {
  if (!o.shape.has_common_table) return {};
  return {&o.shape.batch, {&o.dy, &o.indices}, {&o.dx}};
}
Members members_of(op::ChannelSums& o) { return {nullptr, {&o.x}, {}, &o.sums}; }
Members members_of(op::NormalizeBackwardWeights& o) {
  return {nullptr,
          {&o.x, &o.dy, &o.after.dy, &o.pending.addend, &o.pending.gate},
          {&o.dweight, &o.dbias},
          &o.sums};
}

Members members_in(op::Op& operation) {
  return std::visit([](auto& o) { return members_of(o); }, operation);
}

class Cutter {
 public:
  Cutter(Program& program, const Batch& batch)
      : program_(program), parts_(*batch.parts), samples_(batch.samples) {
    const Range all{0, batch.all_samples()};
    const Index first = parts_.my_samples(all).begin;
    for (Index i = parts_.mine().begin; i < parts_.mine().end; ++i) {
      const auto [begin, end] = all.part(i, parts_.count());
      if (begin < end) mine_.push_back({begin - first, end - first});
    }
  }

  /// Sums of the batch get a row for each part. The ranks add those rows to zeros, which is exact
  /// in any order, and then each adds up all the rows.
  void cut(op::Op whole, const Activity& activity) {
    const Tensor* const written = members_in(whole).sums;
    if (written == nullptr) return add(in_parts(whole, {}), activity);
    const Tensor sums = *written;
    const Tensor rows = program_.new_scratch(parts_.count() * sums.size, Type::f64);
    std::swap(program_.scratch_of(rows)->holds_batch_sums,
              program_.scratch_of(sums)->holds_batch_sums);
    add(op::Zero{rows}, activity);
    add(in_parts(whole, rows), activity);
    add(op::SumRuns{parts_.count(), sums.size, rows, sums}, activity);
  }

 private:
  void add(decltype(Instruction::action) action, const Activity& activity) {
    program_.instructions.push_back({std::move(action), activity});
  }

  op::InParts in_parts(const op::Op& whole, const Tensor& rows) {
    op::InParts cut{whole, std::vector(mine_.size(), whole)};
    for (Index i = 0; i < std::ssize(mine_); ++i) narrow(members_in(cut.parts[i]), i, rows);
    for (const auto [from, to] : additions_of(std::ssize(mine_))) {
      const auto terms = members_in(cut.parts[from]).gradients;
      for (std::size_t k = 0; const Tensor* sum : members_in(cut.parts[to]).gradients) {
        const Tensor& term = *terms[k++];
        if (term) cut.additions.emplace_back(op::Combine{term, {.addend = *sum}, false, *sum});
      }
    }
    return cut;
  }

  /// To this rank's part `i`. The first part's gradients go where those of all should.
  void narrow(const Members& members, Index i, const Tensor& rows) {
    const auto [begin, end] = mine_[i];
    if (members.batch != nullptr) *members.batch = *members.batch / samples_ * (end - begin);
    for (Tensor* tensor : members.by_sample) {
      const Index each = tensor->size / samples_;
      *tensor = tensor->slice({begin * each, end * each});
    }
    for (Tensor* gradient : members.gradients) {
      if (i > 0 && *gradient) *gradient = program_.new_scratch(gradient->size, gradient->type);
    }
    if (rows)
      *members.sums = rows.slice(Range{0, rows.size}.part(parts_.mine().begin + i, parts_.count()));
  }

  Program& program_;
  const Parts& parts_;
  Index samples_;
  std::vector<Range> mine_;  ///< the parts that have samples, counted from this rank's first
};

}  // namespace

void cut_into_parts(Program& program, const Batch& batch) {
  Cutter cutter(program, batch);
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    auto& operation = std::get<op::Op>(instruction.action);
    if (!members_in(operation).by_sample.empty()) {
      cutter.cut(operation, instruction.activity);
    } else {
      program.instructions.push_back(std::move(instruction));
    }
  }
  drop_unread(program);
}

}  // namespace covey
