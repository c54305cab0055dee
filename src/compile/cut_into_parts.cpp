// Rounding depends on how samples are grouped in only a few operations. This pass groups them by
// the parts of the whole batch, which are the same on any layout of ranks.
#include "compile/passes.hpp"

namespace covey {
namespace {

/// The members of an operation that differ from part to part.
struct Members {
  Index* batch = nullptr;  ///< null if it need not be cut
  std::vector<Tensor*> by_sample;
  std::vector<Tensor*> gradients;  ///< which are sums over the samples
  std::vector<Tensor*> sums;       ///< likewise, but f64
};

template <class Op, class... Listed>
concept OneOf = (std::same_as<Op, Listed> || ...);

/// These treat each sample alone and alike, or see none. A kernel that is missing from this file
/// does not compile.
template <OneOf<op::Zero, op::Map, op::MatMul, op::Gather, op::Noise, op::Dropout, op::Moments,
                op::MomentsBackward, op::Standardize, op::StandardizeBackward, op::AssembleBatch,
                op::AssembleTargets, op::Overlaps, op::SumRuns, op::Loss, op::SumOfSquares,
                op::Penalize, op::Update, op::AverageWeights, op::MaxPoolTangent, op::Accumulate,
                op::Resample, op::TrustedStep, op::Warp>
              Op>
Members members_of(Op& /*needs_no_cutting*/) {
  return {};
}

// So do these, unless their stages take sums.
Members members_of(op::Pass& o) { return {op::has_sums(o.stages) ? &o.shape.samples : nullptr}; }
Members members_of(op::MaxPool& o) {
  return {op::has_sums(o.y.epilogue) ? &o.shape.batch : nullptr, {&o.taps}};
}
Members members_of(op::MaxPoolBackward& o) {
  return {op::has_sums(o.dx.epilogue) ? &o.shape.batch : nullptr, {&o.taps}};
}
Members members_of(op::AveragePool& o) {
  return {op::has_sums(o.y.epilogue) ? &o.shape.batch : nullptr};
}
Members members_of(op::AveragePoolBackward& o) {
  return {op::has_sums(o.dx.epilogue) ? &o.shape.batch : nullptr};
}

template <OneOf<op::Conv, op::ConvBackwardData, op::Dense, op::DenseBackwardData> Op>
Members members_of(Op& o) {
  return {&o.shape.batch};
}
template <OneOf<op::ConvBackwardWeights, op::ConvBackward, op::DenseBackwardWeights> Op>
Members members_of(Op& o) {
  return {&o.shape.batch, {}, {&o.dweight, &o.dbias}};
}
Members members_of(op::Reduce& o) {
  if (o.kind != op::Reduce::Kind::sum_of_samples) return {};
  return {&o.shape.length, {&o.x, &o.factor}, {&o.y}};
}
Members members_of(op::Scatter& o) {
  if (!o.shape.has_common_table) return {};
  return {&o.shape.batch, {&o.dy, &o.indices}, {&o.dx}};
}

void add_members(const op::End& end, Members& members) {
  const auto add_strips = [&](op::Strips& strips) {
    for (op::Strip& strip : strips.all) members.by_sample.push_back(&strip.tensor);
  };
  if (end.stored != nullptr) add_strips(*end.stored);
  for (auto& [kind, function, other, affine, y, sums] : *end.stages) {
    add_strips(other);
    members.by_sample.push_back(&y);
    for (Tensor* table : {&affine.centre, &affine.scale, &affine.shift}) {
      if (table->size != end.shape.channels) members.by_sample.push_back(table);
    }
    const bool is_each = kind == op::Stage::Kind::sum_each;
    if (sums.both) (is_each ? members.by_sample : members.sums).push_back(&sums.both);
    for (Tensor* total : {&sums.terms, &sums.products})
      (is_each ? members.by_sample : members.gradients).push_back(total);
  }
}

Members members_in(op::Op& operation) {
  Members members = std::visit([](auto& o) { return members_of(o); }, operation);
  for (const op::End& end : operation.ends()) add_members(end, members);
  return members;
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
    Tensors all_rows;
    const std::vector<Tensor*> written = members_in(whole).sums;
    for (const Tensor* sums : written) {
      const Tensor rows = program_.new_scratch(parts_.count() * sums->size, Type::f64);
      std::swap(program_.scratch_of(rows)->holds_batch_sums,
                program_.scratch_of(*sums)->holds_batch_sums);
      add(op::Zero{all_rows.emplace_back(rows)}, activity);
    }
    add(in_parts(whole, all_rows), activity);
    for (std::size_t i = 0; i < written.size(); ++i)
      add(op::SumRuns{parts_.count(), written[i]->size, all_rows[i], *written[i]}, activity);
  }

 private:
  void add(decltype(Instruction::action) action, const Activity& activity) {
    program_.instructions.push_back({std::move(action), activity});
  }

  op::InParts in_parts(const op::Op& whole, const Tensors& rows) {
    op::InParts cut{whole, std::vector(mine_.size(), whole)};
    for (Index i = 0; i < std::ssize(mine_); ++i) narrow(members_in(cut.parts[i]), i, rows);
    for (const auto [from, to] : additions_of(std::ssize(mine_))) {
      const auto terms = members_in(cut.parts[from]).gradients;
      for (std::size_t k = 0; const Tensor* sum : members_in(cut.parts[to]).gradients) {
        const Tensor& term = *terms[k++];
        if (term) cut.additions.emplace_back(op::through(term, op::adding(*sum), *sum));
      }
    }
    return cut;
  }

  /// To this rank's part `i`. The first part's gradients go where those of all should.
  void narrow(const Members& members, Index i, const Tensors& rows) {
    const auto [begin, end] = mine_[i];
    *members.batch = *members.batch / samples_ * (end - begin);
    for (Tensor* tensor : members.by_sample) {
      const Index each = tensor->size / samples_;
      *tensor = tensor->slice({begin * each, end * each});
    }
    for (Tensor* gradient : members.gradients) {
      if (i > 0 && *gradient) *gradient = program_.new_scratch(gradient->size, gradient->type);
    }
    for (std::size_t k = 0; k < rows.size(); ++k) {
      *members.sums[k] =
          rows[k].slice(Range{0, rows[k].size}.part(parts_.mine().begin + i, parts_.count()));
    }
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
    if (members_in(operation).batch != nullptr) {
      cutter.cut(operation, instruction.activity);
    } else {
      program.instructions.push_back(std::move(instruction));
    }
  }
  drop_unread(program);
}

}  // namespace covey
