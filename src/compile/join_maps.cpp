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

/// Writes the stages of a pass as the steps of a formula.
class Spelling {
 public:
  /// Inputs come before all steps, so steps are first numbered from here.
  static constexpr std::uint8_t kFirstStep = 128;

  explicit Spelling(const op::Pass& pass) : shape_(pass.shape) {
    std::uint8_t v = values_of(pass.x);
    for (const op::Stage& stage : std::span(pass.stages).first(pass.stages.size() - 1))
      v = after(stage, v);
    map_.size = shape_.size();
    map_.y = {pass.stages.back().y};
    for (op::Step& step : map_.steps) {
      for (std::uint8_t* operand : {&step.a, &step.b, &step.c}) {
        if (*operand >= kFirstStep) *operand -= kFirstStep - map_.inputs.size();
      }
    }
  }

  const op::Map& map() const { return map_; }

 private:
  std::uint8_t input(const op::Map::Operand& operand) {
    map_.inputs.push_back(operand);
    return map_.inputs.size() - 1;
  }
  std::uint8_t step(const op::Step& next) {
    map_.steps.push_back(next);
    return kFirstStep + map_.steps.size() - 1;
  }
  std::uint8_t values_of(const op::Strips& strips) {
    return strips ? input({strips.whole()}) : step({});
  }

  std::uint8_t mapped(std::uint8_t v, const op::Affine& affine) {
    for (const auto& [table, kind] : {std::pair(affine.centre, Kind::subtract),
                                      {affine.scale, Kind::multiply},
                                      {affine.shift, Kind::add}}) {
      if (!table) continue;
      op::Strides strides;
      strides.append(shape_.samples, table.size == shape_.channels ? 0 : shape_.channels);
      strides.append(shape_.pixels, 0);
      strides.append(shape_.channels, 1);
      v = step({kind, v, input({table, strides})});
    }
    return v;
  }

  std::uint8_t after(const op::Stage& stage, std::uint8_t v) {
    using enum op::Stage::Kind;
    if (stage.kind == affine) return mapped(v, stage.affine);
    if (stage.kind == apply) return step({.kind = Kind::value, .a = v, .function = stage.function});
    const std::uint8_t u = mapped(values_of(stage.other), stage.affine);
    if (stage.kind == add) return step({Kind::add, v, u});
    const std::uint8_t factor = step({.kind = Kind::slope, .a = u, .function = stage.function});
    const bool is_gate = stage.function.kind == op::Function::relu;
    return step(is_gate ? op::Step{Kind::where, factor, v, factor}
                        : op::Step{Kind::multiply, v, factor});
  }

  op::Images shape_;
  op::Map map_;
};

std::optional<op::Map> as_map(const op::Pass& o) {
  const auto is_cut = [](const op::Strips& strips) { return strips && !strips.whole(); };
  const auto is_beyond_maps = [&](const op::Stage& stage) {
    return is_cut(stage.other) || stage.is_sum() || (stage.y && &stage != &o.stages.back());
  };
  if (is_cut(o.x) || std::ranges::any_of(o.stages, is_beyond_maps)) return std::nullopt;
  return Spelling(o).map();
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

}  // namespace

void join_maps(Program& program) {
  Rewriter rewriter(program);
  for (Place place = 0; place < rewriter.size(); ++place) {
    while (take_in_writer(rewriter, place)) {
    }
  }
  rewriter.finish();
}

}  // namespace covey
