#include "objective/precision.hpp"

#include "base/bf16.hpp"
#include "base/error.hpp"

namespace covey {
namespace {

/// bf16 has fewer than 32 numbers in such a range. That of a few samples may be narrow by chance.
void refuse_if_narrow(const Review& review, const std::string& what, std::string_view remedy) {
  constexpr Index kEnoughSamples = 16;
  const double width = review.range.most - review.range.least;
  if (review.seen < kEnoughSamples || width <= 0 || 8 * width >= review.range.magnitude()) return;
  refuse("{} only from {}, which bf16 can hardly tell apart; {}use --precision fp32", what,
         review.range.text(), remedy);
}

constexpr std::string_view kStandardize = "train with --standardize, or ";

void check_inputs(const SampleSet& data, const Graph& graph) {
  for (std::size_t i = 0; i < data.inputs.size(); ++i) {
    const Dataset& input = data.inputs[i];
    const bool is_centred =
        graph.standardizes_samples(i) || graph.input_node(i).attributes.find("mean") != nullptr;
    if (is_centred || input.inputs.type == Type::u8) continue;
    refuse_if_narrow(input.review, "the values of " + input.origin + " run", kStandardize);
  }
}

/// The network's outputs are to come close to these.
void check_values(const SampleSet& data, const Outputs& outputs) {
  if (outputs.have_roles()) return;
  for (const Outputs::Trained& output : outputs.trained()) {
    const Task& task = output.task();
    if (data.has_targets(output.index) && is_of_values(task.loss) && task.scaling.mean.empty())
      refuse_if_narrow(data.targets[output.index].review, "the targets run", kStandardize);
  }
}

/// Those of a model's own loss may also be the numbers of classes.
void check_own_targets(const SampleSet& data, const Graph& graph) {
  for (std::size_t i = 0; i < graph.targets().size(); ++i) {
    if (!data.has_targets(i)) continue;
    const std::string what = "the target " + graph.targets()[i].name;
    if (data.targets[i].review.range.magnitude() > kWholeInBf16) {
      refuse("{} has values beyond {}, which bf16 would round; use --precision fp32", what,
             kWholeInBf16);
    }
    refuse_if_narrow(data.targets[i].review, what + " runs", "");
  }
}

}  // namespace

void require_precision(const SampleSet& data, const Graph& graph, const Outputs& outputs,
                       Type activations) {
  if (activations != Type::bf16) return;
  check_inputs(data, graph);
  check_values(data, outputs);
  check_own_targets(data, graph);
}

}  // namespace covey
