// Pointwise kernels are read as formulas, and one whose result is read only by another becomes a
// part of that.

#include <algorithm>

#include "compile/passes.hpp"
#include "compile/rewriter.hpp"
#include "kernels/pointwise.hpp"

namespace covey {
namespace {

using Place = Rewriter::Place;
using Kind = op::Step::Kind;

std::optional<op::Map> as_map(const op::Map& o) { return o; }

std::optional<op::Map> as_map(const op::Activate& o) {
  return op::Map{o.y.size, {{o.x}}, {{.kind = Kind::value, .function = o.function}}, {o.y}};
}

std::optional<op::Map> as_map(const op::ActivateBackward& o) {
  return op::Map{o.dx.size,
                 {{o.x}, {o.dy}},
                 {{.kind = Kind::slope, .function = o.function}, {Kind::multiply, 1, 2}},
                 {o.dx}};
}

std::optional<op::Map> as_map(const op::Combine& o) {
  op::Map map{o.y.size, {{o.x}}, {}, {o.y}};
  for (const Tensor& more : {o.merge.addend, o.merge.gate}) {
    if (more) map.inputs.push_back({more});
  }
  const auto add = [&](const op::Step& step) {
    map.steps.push_back(step);
    return static_cast<std::uint8_t>(map.inputs.size() + map.steps.size() - 1);
  };
  std::uint8_t value = o.merge.addend ? add({Kind::add, 0, 1}) : 0;
  if (o.merge.gate) {
    const std::uint8_t zero = add({}), gate = o.merge.addend ? 2 : 1;
    value = add({Kind::where, add({Kind::less, zero, gate}), value, zero});
  }
  if (o.relu) add({.kind = Kind::value, .a = value, .function = {op::Function::relu}});
  return map;
}

std::optional<op::Map> as_map(const auto& /*other*/) { return std::nullopt; }

std::optional<op::Map> map_at(const Rewriter& program, std::optional<Place> place) {
  if (!place || program.at(*place) == nullptr) return std::nullopt;
  return std::visit([](const auto& o) { return as_map(o); }, *program.at(*place));
}

bool is_same(const op::Map::Operand& one, const op::Map::Operand& other) {
  return one.tensor.block == other.tensor.block && one.tensor.offset == other.tensor.offset &&
         one.strides.is_dense() && other.strides.is_dense();
}

/// `reader` with the formula of `writer` in place of its result. Nothing if that is too long.
std::optional<op::Map> joined(const op::Map& writer, const op::Map& reader) {
  op::Map both{reader.size, {}, {}, reader.y};
  const auto place_of = [&](const op::Map::Operand& input) {
    const auto known =
        std::ranges::find_if(both.inputs, [&](const auto& one) { return is_same(one, input); });
    if (known != both.inputs.end()) return static_cast<std::size_t>(known - both.inputs.begin());
    both.inputs.push_back(input);
    return both.inputs.size() - 1;
  };
  const auto is_result = [&](const op::Map::Operand& x) {
    return x.tensor.block == writer.y.tensor.block;
  };
  std::vector<std::size_t> first, second;
  for (const auto& input : writer.inputs) first.push_back(place_of(input));
  for (const auto& input : reader.inputs) second.push_back(is_result(input) ? 0 : place_of(input));

  const auto append = [&](const std::vector<op::Step>& steps, std::vector<std::size_t>& places) {
    for (op::Step step : steps) {
      for (std::uint8_t* operand : {&step.a, &step.b, &step.c})
        *operand = static_cast<std::uint8_t>(step.kind == Kind::number ? 0 : places[*operand]);
      places.push_back(both.inputs.size() + both.steps.size());
      both.steps.push_back(step);
    }
  };
  append(writer.steps, first);
  for (std::size_t i = 0; i < reader.inputs.size(); ++i) {
    if (is_result(reader.inputs[i])) second[i] = first.back();
  }
  append(reader.steps, second);
  const bool fits =
      both.inputs.size() <= op::Map::kMostInputs && both.steps.size() <= op::Map::kMostSteps;
  return fits ? std::optional(both) : std::nullopt;
}

/// Returns whether the kernel at `place` has taken in the writer of one of its inputs.
bool take_in_writer(Rewriter& program, Place place) {
  const std::optional<op::Map> reader = map_at(program, place);
  for (const auto& [tensor, strides] : reader ? reader->inputs : std::vector<op::Map::Operand>()) {
    const std::optional<Place> source = program.private_writer_of(tensor);
    const std::optional<op::Map> writer = map_at(program, source);
    if (!writer || !writer->y.strides.is_dense()) continue;
    const auto reads_in_order = [&](const op::Map::Operand& x) {
      return x.tensor.block != tensor.block || x.strides.is_dense();
    };
    // A formula without inputs is a number, which is the same wherever it is read.
    if (!writer->inputs.empty() && !std::ranges::all_of(reader->inputs, reads_in_order)) continue;
    if (const std::optional<op::Map> both = joined(*writer, *reader)) {
      program.join(*source, place, *both);
      return true;
    }
  }
  return false;
}

/// A sum multiplies as it reads.
void product_into_sum(Rewriter& program, Place place) {
  auto sum = program.get<op::Reduce>(place);
  if (!sum || sum->kind == op::Reduce::Kind::max) return;
  const std::optional<Place> writer = program.private_writer_of(sum->x);
  const auto product = program.get<op::Map>(writer);
  if (!product || product->steps.size() != 1 || product->steps[0].kind != Kind::multiply) return;
  const op::Map::Operand &x = product->inputs[0], &factor = product->inputs[1];
  if (!x.strides.is_dense() || !factor.strides.is_dense()) return;
  sum->x = x.tensor;
  sum->factor = factor.tensor;
  program.join(*writer, place, *sum);
}

}  // namespace

void join_maps(Program& program) {
  Rewriter rewriter(program);
  for (Place place = 0; place < rewriter.size(); ++place) product_into_sum(rewriter, place);
  for (Place place = 0; place < rewriter.size(); ++place) {
    while (take_in_writer(rewriter, place)) {
    }
  }
  rewriter.finish();
}

}  // namespace covey
