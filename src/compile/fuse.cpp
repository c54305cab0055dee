#include <algorithm>
#include <map>

#include "compile/fusions.hpp"
#include "compile/passes.hpp"

namespace covey {
namespace {

void apply(Program& program, TakesPrologue takes_prologue,
           std::initializer_list<fusions::Fusion> all) {
  Rewriter rewriter(program);
  for (const fusions::Fusion fusion : all) {
    for (Rewriter::Place place = 0; place < rewriter.size(); ++place) {
      if (rewriter.at(place) != nullptr) fusion(rewriter, place, takes_prologue);
    }
  }
  rewriter.finish();
  drop_unread(program);
}

/// The tensors whose channels a batch norm measures, if they lie side by side and whole.
std::vector<op::Strip> measured_strips(const op::Moments& moments, const Rewriter& program) {
  const auto pass = program.get<op::Pass>(program.writer_of(moments.sums));
  if (!pass || !moments.running_mean) return {};
  const auto strips = pass->x.slice({0, moments.sets.channels}, moments.sets.channels);
  const auto is_whole = [&](const op::Strip& strip) {
    return strip.channels.size() == strip.pitch && program.maker_of(strip.tensor);
  };
  return std::ranges::all_of(strips, is_whole) ? strips : std::vector<op::Strip>();
}

op::Moments for_channels(op::Moments all, Range channels, const Tensor& sums) {
  all.sets.channels = all.sets.groups = channels.size();
  all.sums = sums;
  for (Tensor* each : {&all.weight, &all.running_mean, &all.running_variance, &all.mean,
                       &all.inverse_deviation, &all.scale})
    *each = each->slice(channels);
  return all;
}

/// Takes the sums of each tensor once, however many batch norms see it among their channels. They
/// can then be taken as it is written.
void share_sums(Program& program) {
  const Rewriter before(program);
  std::vector<Instruction> after;
  std::map<std::pair<const Block*, Index>, Tensor> known;
  for (Rewriter::Place place = 0; place < before.size(); ++place) {
    const Instruction& instruction = program.instructions[place];
    const auto moments = before.get<op::Moments>(place);
    const auto strips = moments ? measured_strips(*moments, before) : std::vector<op::Strip>();
    if (strips.empty()) after.push_back(instruction);
    for (Index end = 0; const auto& [tensor, count, channels] : strips) {
      Tensor& sums = known[{tensor.block, count}];
      if (!sums) {
        op::Images shape = before.get<op::Pass>(before.writer_of(moments->sums))->shape;
        shape.channels = count;
        sums = program.new_scratch(2 * count, Type::f64);
        program.scratch_of(sums)->holds_batch_sums =
            program.scratch_of(moments->sums)->holds_batch_sums;
        after.push_back({op::Pass{shape, tensor, {op::summing({sums})}}, instruction.activity});
      }
      end += count;
      after.push_back({for_channels(*moments, {end - count, end}, sums), instruction.activity});
    }
  }
  program.instructions = std::move(after);
  drop_unread(program);
}

}  // namespace

void fuse(Program& program, TakesPrologue takes_prologue) {
  using namespace fusions;
  apply(program, takes_prologue, {product_into_sum, add_into_sums, read_strips, map_operands});
  share_sums(program);
  apply(program, takes_prologue,
        {slope_from_output, slope_before_max_pool, join_gradients, into_epilogue<false>,
         into_prologues, into_epilogue<true>});
}

}  // namespace covey
