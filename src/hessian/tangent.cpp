#include "hessian/tangent.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>

namespace covey {
namespace {

template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

op::Tensors reads(const op::Op& operation) {
  return std::visit([](const auto& o) { return o.reads(); }, operation);
}

bool writes_to(const op::Op& operation, const std::set<const Block*>& blocks) {
  return std::ranges::any_of(std::visit([](const auto& o) { return o.writes(); }, operation),
                             [&](const Tensor& t) { return t && blocks.contains(t.block); });
}

/// Has the rule for each operation's tangent. A tangent that is zero is an absent tensor, and no
/// term is computed from it: those of the image and of all layers before the first chosen one.
/// A gradient's tangent is never zero, since the logits depend on every weight.
class Tangents {
 public:
  Tangents(Program& program, const Tensor& weights, const Tensor& direction)
      : program_(program), parameters_(weights.type), tangents_{{weights.block, direction.block}} {}

  /// The operations that give the tangents of what `operation` has written.
  std::vector<op::Op> after(const op::Op& operation) {
    std::visit([this](const auto& o) { rule(o); }, operation);
    return std::exchange(emitted_, {});
  }

 private:
  // ---- Constants, and operations that are linear in their one input

  template <OneOf<op::AssembleBatch, op::Moments> Op>
  void rule(const Op& /*constant*/) {}

  template <OneOf<op::Transpose, op::AveragePool> Op>
  void rule(const Op& o) {
    linear(o, &Op::x, &Op::y);
  }

  template <OneOf<op::MaxPoolBackward, op::AveragePoolBackward> Op>
  void rule(const Op& o) {
    linear(o, &Op::dy, &Op::dx);
  }

  void rule(op::CopyChannels o) {
    if (!of(o.x)) return;
    if (!of(o.y)) {
      set(o.y, like(o.y));
      // Other channels may come from layers that have no tangent.
      if (o.pixels * o.count < o.y.size) emit(op::Zero{of(o.y)});
    }
    o.x = of(o.x);
    o.y = of(o.y);
    emit(o);
  }

  // ---- Functions of one value. A ReLU's gate and a pool's taps are constant between kinks.

  void rule(const op::Combine& o) {
    set(o.y, merged(of(o.x), {of(o.merge.addend), o.relu ? o.y : o.merge.gate}));
  }

  void rule(const op::MaxPool& o) {
    set(o.y, term(of(o.x), op::MaxPoolTangent{o.shape, of(o.x), o.taps, like(o.y)}));
  }

  void rule(const op::Activate& o) {
    set(o.y, term(of(o.x), op::ActivateBackward{o.function, o.x, of(o.x), like(o.y)}));
  }

  void rule(const op::ActivateBackward& o) {
    if (o.function == Activation::relu) {
      return linear(o, &op::ActivateBackward::dy, &op::ActivateBackward::dx);
    }
    set(o.dx, like(o.dx));
    emit(op::ActivateBackwardTangent{o.function, o.x, of(o.x), o.dy, of(o.dy), of(o.dx)});
  }

  void rule(const op::CrossEntropy& o) {
    set(o.dlogits, like(o.dlogits));
    emit(op::CrossEntropyTangent{o.batch, o.logits, of(o.logits), of(o.dlogits)});
  }

  // ---- Products, whose tangents have a term for each factor

  template <OneOf<op::Conv, op::Dense> Op>
  void rule(const Op& o) {
    const Tensor by_x = term(of(o.x), Op{o.shape, of(o.x), o.weight, {}, false, like(o.y)});
    const Tensor by_weight =
        term(of(o.weight), Op{o.shape, o.x, of(o.weight), of(o.bias), false, like(o.y)});
    set(o.y, merged_in_place(by_weight, {by_x, o.relu ? o.y : Tensor{}}));
  }

  template <OneOf<op::ConvBackwardData, op::DenseBackwardData> Op>
  void rule(const Op& o) {
    Tensor sum = of(o.merge.addend);
    if (of(o.weight)) sum = emit(Op{o.shape, o.dy, of(o.weight), {.addend = sum}, like(o.dx)});
    set(o.dx, emit(Op{o.shape, of(o.dy), o.weight, {sum, o.merge.gate}, like(o.dx)}));
  }

  template <OneOf<op::ConvBackwardWeights, op::DenseBackwardWeights> Op>
  void rule(const Op& o) {
    const Op by_dy{o.shape, o.x, of(o.dy), share_of(o.dweight), share_of(o.dbias)};
    emit(by_dy);
    const Tensor by_x = term(of(o.x), Op{o.shape, of(o.x), o.dy, share_of(o.dweight), {}});
    emit(op::Accumulate{by_dy.dweight, by_x, o.dweight});
    if (o.dbias) emit(op::Accumulate{by_dy.dbias, {}, o.dbias});
  }

  // ---- Batch normalisation, which with constant moments is a product too

  void rule(const op::Normalize& o) {
    Tensor sum = scaled(of(o.x), o.moments, o.weight);
    if (of(o.weight)) {
      sum = emit(op::Normalize{o.x, o.moments, of(o.weight), of(o.bias), sum, false, like(o.y)});
    }
    const op::Merge merge{of(o.addend), o.relu ? o.y : Tensor{}};
    set(o.y, sum ? merged_in_place(sum, merge) : merged({}, merge));
  }

  void rule(const op::NormalizeBackwardData& o) {
    const Tensor by_weight = of(o.weight) ? scaled(o.dy, o.moments, of(o.weight)) : Tensor{};
    set(o.dx, merged_in_place(scaled(of(o.dy), o.moments, o.weight), {.addend = by_weight}));
  }

  void rule(const op::NormalizeBackwardWeights& o) {
    const auto sum = [&](const Tensor& x, const Tensor& dy, const Tensor& moments) {
      const op::NormalizeBackwardWeights sums{
          x, dy, moments, like(o.sums), share_of(o.dweight), share_of(o.dbias)};
      emit(sums);
      return sums;
    };
    const auto by_dy = sum(o.x, of(o.dy), o.moments);
    const Tensor by_x = of(o.x) ? sum(of(o.x), o.dy, without_means(o.moments)).dweight : Tensor{};
    emit(op::Accumulate{by_dy.dweight, by_x, o.dweight});
    emit(op::Accumulate{by_dy.dbias, {}, o.dbias});
  }

  /// x times weight / deviation.
  Tensor scaled(const Tensor& x, const Tensor& moments, const Tensor& weight) {
    return term(x, op::NormalizeBackwardData{0, x, x, moments, weight, {}, like(x)});
  }

  /// The moments that standardise a tangent, which a constant mean does not shift.
  Tensor without_means(const Tensor& moments) {
    const Tensor copy = emit(op::Combine{.x = moments, .y = like(moments)});
    emit(op::Zero{copy.slice({0, copy.size / 2})});
    return copy;
  }

  template <class Op>
  void rule(const Op& /*other*/) {
    throw std::logic_error("a pass in evaluation mode has an operation with no tangent rule");
  }

  // ---- What the rules are written in

  Tensor of(const Tensor& value) const {
    const auto found = tangents_.find(value.block);
    if (found == tangents_.end() || found->second == nullptr) return {};
    return {found->second, value.offset, value.size, value.type};
  }
  void set(const Tensor& value, const Tensor& tangent) { tangents_[value.block] = tangent.block; }

  Tensor like(const Tensor& value) { return program_.scratch(value.size, value.type); }
  /// Room for one batch's share of `sums`, if those are present.
  Tensor share_of(const Tensor& sums) {
    return sums ? program_.scratch(sums.size, parameters_) : Tensor{};
  }

  /// Returns the operation's first output.
  template <class Op>
  Tensor emit(const Op& operation) {
    emitted_.emplace_back(operation);
    return operation.writes().front();
  }

  /// The same, unless the tangent that the operation multiplies is zero.
  template <class Op>
  Tensor term(const Tensor& tangent, const Op& operation) {
    return tangent ? emit(operation) : Tensor{};
  }

  template <class Op>
  void linear(const Op& o, Tensor Op::* input, Tensor Op::* output) {
    Op tangent = o;
    tangent.*input = of(o.*input);
    tangent.*output = like(o.*output);
    set(o.*output, term(tangent.*input, tangent));
  }

  /// Either of x and the addend may be zero. `in_place` overwrites the first that is not.
  Tensor merged(Tensor x, op::Merge merge, bool in_place = false) {
    if (!x) std::swap(x, merge.addend);
    if (!x || !(merge.addend || merge.gate)) return x;
    return emit(op::Combine{.x = x, .merge = merge, .y = in_place ? x : like(x)});
  }
  Tensor merged_in_place(const Tensor& x, const op::Merge& merge) { return merged(x, merge, true); }

  Program& program_;
  Type parameters_;
  std::map<const Block*, const Block*> tangents_;
  std::vector<op::Op> emitted_;
};

/// Leaves out what `result` does not depend on, such as the gradient that enters the first layer.
std::vector<Instruction> needed_for(const Tensor& result, const std::vector<Instruction>& all) {
  std::set<const Block*> needed{result.block};
  std::vector<Instruction> kept;
  for (const Instruction& instruction : std::views::reverse(all)) {
    const auto& operation = std::get<op::Op>(instruction.action);
    if (!writes_to(operation, needed)) continue;
    for (const Tensor& tensor : reads(operation)) needed.insert(tensor.block);
    kept.push_back(instruction);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace

Program plan_hessian_product(const Network& network, const Tensor& direction, const Ports& ports,
                             Index samples, Type activations) {
  Program program =
      plan_pass(network, ports, {.samples = samples, .activations = activations, .backward = true});
  Tangents tangents(program, network.weights, direction);
  std::vector<Instruction> both;
  for (const auto& [action, activity] : program.take_instructions()) {
    const auto* operation = std::get_if<op::Op>(&action);
    if (operation == nullptr) continue;
    // Of the weights' gradients only the tangents are wanted.
    if (!writes_to(*operation, {network.gradients.block})) both.push_back({*operation, activity});
    for (const op::Op& tangent : tangents.after(*operation)) both.push_back({tangent, activity});
  }
  for (const auto& [action, activity] : needed_for(network.gradients, both)) {
    program.emit(std::get<op::Op>(action), activity);
  }
  return program;
}

}  // namespace covey
