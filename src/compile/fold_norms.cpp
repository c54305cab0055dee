#include "compile/passes.hpp"
#include "compile/rewriter.hpp"

namespace covey {
namespace {

/// The weights are scaled in each run, since training changes them. That pays for a few samples
/// already, unless the weights far outnumber the outputs. The batch has no say, as it must change
/// no bit.
bool pays(const op::Conv& conv) { return conv.weight.size <= 8 * conv.shape.out.size(); }

op::Map scaled_rows(const Tensor& x, const Tensor& factors, const Tensor& y) {
  op::Strides along_rows;
  along_rows.append(factors.size, 1);
  along_rows.append(x.size / factors.size, 0);
  return {x.size, {{x}, {factors, along_rows}}, {{op::Step::Kind::multiply, 0, 1}}, {y}};
}

std::vector<op::Op> folded(op::Conv conv, const op::Normalize& norm, Program& program) {
  const Index filters = norm.weight.size;
  const auto like = [&](const Tensor& t) { return program.new_scratch(t.size, t.type); };
  const Tensor scale = like(norm.weight), weight = like(conv.weight), bias = like(norm.bias);
  std::vector<op::Op> all;
  if (!conv.bias) all.emplace_back(op::Zero{conv.bias = like(bias)});
  all.emplace_back(op::Normalize{conv.bias, norm.moments, norm.weight, norm.bias, {}, false, bias});
  all.emplace_back(scaled_rows(norm.weight, norm.moments.slice({filters, 2 * filters}), scale));
  all.emplace_back(scaled_rows(conv.weight, scale, weight));
  all.emplace_back(op::Conv{conv.shape, conv.x, weight, bias, norm.relu, norm.y});
  return all;
}

}  // namespace

void fold_norms(Program& program) {
  const Rewriter before(program);
  std::vector<Instruction> after;
  for (Rewriter::Place place = 0; place < before.size(); ++place) {
    const auto norm = before.get<op::Normalize>(place);
    const auto writer = norm ? before.private_writer_of(norm->x) : std::nullopt;
    const auto conv = before.get<op::Conv>(writer);
    // With an addend or an activation, a pass over the outputs would be left all the same.
    if (!conv || conv->relu || norm->addend || norm->activation ||
        norm->weight.size != conv->shape.out.channels || !pays(*conv)) {
      after.push_back(program.instructions[place]);
      continue;
    }
    for (const op::Op& operation : folded(*conv, *norm, program))
      after.push_back({operation, program.instructions[*writer].activity});
  }
  program.instructions = std::move(after);
  drop_unread(program);
}

}  // namespace covey
