// The fusions that have an operation read other tensors, so that some need not exist.
#include <algorithm>
#include <tuple>

#include "compile/fusions.hpp"
#include "kernels/pointwise.hpp"

namespace covey::fusions {
namespace {

using Kind = op::Stage::Kind;

/// The pass that makes a tensor, if it does no more than these before it stores.
std::optional<op::Pass> pass_making(const Rewriter& program, const Tensor& tensor,
                                    std::vector<Kind> kinds) {
  const auto pass = program.get<op::Pass>(program.maker_of(tensor));
  kinds.push_back(Kind::store);
  return pass && std::ranges::equal(pass->stages, kinds, {}, &op::Stage::kind) ? pass
                                                                               : std::nullopt;
}

/// The strips that `strip` was copied from, or else itself.
std::vector<op::Strip> sources_of(const op::Strip& strip, const Rewriter& program,
                                  op::Op& operation, const op::End& end) {
  const auto copy = pass_making(program, strip.tensor, {});
  if (!copy || !copy->minds_shape()) return {strip};
  const Index channels = copy->shape.channels;
  if (strip.pitch == channels) return copy->x.slice(strip.channels, channels);
  return strip.pitch == 0 && fit_shapes(operation, end, *copy) ? copy->x.all : std::vector{strip};
}

/// Its slope depends only on which of its straight parts a value lies on, and it keeps it there.
bool is_rectifier(const op::Pointwise& function) {
  return function.kind == op::Function::relu || function.kind == op::Function::relu6 ||
         (function.kind == op::Function::leaky_relu && function.parameter >= 0);
}

bool is_same(const op::Pointwise& one, const op::Pointwise& other) {
  return one.kind == other.kind && one.parameter == other.parameter;
}

bool is_same(const op::Input& one, const op::Input& other) {
  const auto place_of = [](const op::Strip& strip) {
    return std::tuple(strip.tensor.block, strip.tensor.offset, strip.channels);
  };
  return one.prologue.empty() && other.prologue.empty() &&
         std::ranges::equal(one.stored.all, other.stored.all, {}, place_of, place_of);
}

/// The gradient of a pointwise layer's bias would need a pass of its own, and cost what is gained.
bool waits_for_memory(const op::ConvBackward& o) {
  constexpr Index kFewWeights = 1 << 16;
  const op::Sliding& s = o.shape;
  return s.is_depthwise() ||
         (s.is_pointwise() && s.groups == 1 && !o.dbias && o.weight.size <= kFewWeights);
}

/// Whether the pass begins with a rectifier's slope at just this tensor.
bool takes_slope_at(const op::Pass& pass, const Tensor& tensor) {
  const op::Stage& first = pass.stages.front();
  return first.kind == Kind::slope && is_rectifier(first.function) && !first.affine && tensor &&
         first.other.whole().block == tensor.block;
}

}  // namespace

void read_strips(Rewriter& program, Place place, TakesPrologue takes_prologue) {
  if (takes_prologue == nullptr) return;
  op::Op operation = *program.at(place);
  for (const op::End& end : operation.ends()) {
    const auto look_through = [&](op::Strips& strips) {
      for (const op::Strip& strip : std::exchange(strips.all, {}))
        std::ranges::copy(sources_of(strip, program, operation, end), back_inserter(strips.all));
    };
    if (end.stored != nullptr && takes_prologue(operation)) look_through(*end.stored);
    for (op::Stage& stage : *end.stages) look_through(stage.other);
  }
  program.replace(place, operation);
}

void map_operands(Rewriter& program, Place place, TakesPrologue /*takes_prologue*/) {
  op::Op operation = *program.at(place);
  for (const op::End& end : operation.ends()) {
    for (op::Stage& stage : *end.stages) {
      const auto map = pass_making(program, stage.other.whole(), {Kind::affine});
      if (!map || stage.affine || (stage.is_sum() && !map->x) || !fit_shapes(operation, end, *map))
        continue;
      stage.other = map->x;
      stage.affine = map->stages.front().affine;
    }
  }
  program.replace(place, operation);
}

void slope_from_output(Rewriter& program, Place place, TakesPrologue /*takes_prologue*/) {
  const auto forward = program.get<op::Pass>(place);
  if (!forward || forward->stages.size() != 2 || forward->stages[0].kind != Kind::apply) return;
  for (const Place reader : program.readers_of(forward->x.whole())) {
    auto backward = program.get<op::Pass>(reader);
    if (reader <= place || !backward || !takes_slope_at(*backward, forward->x.whole()) ||
        !is_same(backward->stages[0].function, forward->stages[0].function))
      continue;
    backward->stages[0].other = forward->stages[1].y;
    program.replace(reader, *backward);
  }
}

void slope_before_max_pool(Rewriter& program, Place place, TakesPrologue /*takes_prologue*/) {
  const auto slope = program.get<op::Pass>(place);
  const auto writer = slope ? program.private_writer_of(slope->x.whole()) : std::nullopt;
  auto backward = program.get<op::MaxPoolBackward>(writer);
  if (!backward || slope->stages.size() != 2 || !backward->dy.plain()) return;
  const auto pool = program.get<op::MaxPool>(program.writer_of(backward->taps));
  if (!pool || !takes_slope_at(*slope, pool->x.plain())) return;
  const Tensor dy = backward->dy.plain(), sloped = program.like(dy);
  program.replace(*writer,
                  op::through(dy, op::sloping(slope->stages[0].function, pool->y.plain()), sloped));
  program.replace(place,
                  op::MaxPoolBackward{backward->shape, sloped, backward->taps, slope->stages[1].y});
  std::swap(program.activity(*writer), program.activity(place));
}

void product_into_sum(Rewriter& program, Place place, TakesPrologue /*takes_prologue*/) {
  auto reduce = program.get<op::Reduce>(place);
  auto pass = program.get<op::Pass>(place);
  if (reduce && reduce->kind == op::Reduce::Kind::max) return;
  if (!reduce && !(pass && pass->stages[0].kind == Kind::sum_each && !pass->stages[0].sums.both))
    return;
  const auto writer = program.private_writer_of(reduce ? reduce->x : pass->x.whole());
  const auto product = program.get<op::Map>(writer);
  if (!product || product->steps.size() != 1 || product->steps[0].kind != op::Step::Kind::multiply)
    return;
  const op::Map::Operand &x = product->inputs[0], &factor = product->inputs[1];
  if (!x.strides.is_dense() || !factor.strides.is_dense()) return;
  if (reduce)
    return program.join(
        *writer, place,
        op::Reduce{reduce->kind, reduce->shape, x.tensor, factor.tensor, reduce->y});
  const op::Stage sum = op::summing_each({.products = pass->stages[0].sums.terms}, factor.tensor);
  program.join(*writer, place, op::Pass{pass->shape, x.tensor, {sum}});
}

void add_into_sums(Rewriter& program, Place place, TakesPrologue /*takes_prologue*/) {
  const auto sum = program.get<op::Accumulate>(place);
  const auto writer = sum ? program.private_writer_of(sum->x) : std::nullopt;
  const auto add = writer ? pass_making(program, sum->x, {Kind::add}) : std::nullopt;
  if (!add || add->minds_shape()) return;
  program.join(*writer, place,
               op::Accumulate{add->x.whole(), add->stages[0].other.whole(), sum->sums});
}

void join_gradients(Rewriter& program, Place place, TakesPrologue takes_prologue) {
  const auto data = program.get<op::ConvBackwardData>(place);
  if (!data || takes_prologue == nullptr || place == 0) return;
  const auto weights = program.get<op::ConvBackwardWeights>(place - 1);
  if (!weights || weights->shape.in != data->shape.in || weights->shape.out != data->shape.out ||
      weights->shape.window != data->shape.window || weights->shape.groups != data->shape.groups ||
      !is_same(weights->dy, data->dy))
    return;
  const op::ConvBackward both{data->shape, weights->x,       data->dy,      data->weight,
                              data->dx,    weights->dweight, weights->dbias};
  if (!waits_for_memory(both) || !takes_prologue(both)) return;
  program.remove(place - 1);
  program.replace(place, both);
}

}  // namespace covey::fusions
