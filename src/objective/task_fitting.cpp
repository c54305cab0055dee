#include <cmath>

#include "base/error.hpp"
#include "base/exact_sum.hpp"
#include "base/text.hpp"
#include "objective/task_choice.hpp"
#include "objective/task_loss.hpp"
#include "runtime/standardization.hpp"

namespace covey {
namespace {

/// For each output, how many targets are 0; and then for each, how many are 1.
std::vector<double> count_targets(const Group& group, const Task& task, const Dataset& data) {
  const Index outputs = task.outputs();
  std::vector<ExactSum> totals(2 * outputs);
  const Range share = Range{0, data.size()}.part(group.rank(), group.size());
  for (Index sample = share.begin; sample < share.end; ++sample) {
    const TaskLoss loss(task, data.inputs.shape_of(data.row(sample)));
    std::vector<double> counts(2 * outputs);
    for (Index i = 0; const double target : loss.targets_of(data.targets, data.row(sample))) {
      const Index c = i++ % outputs;
      if (std::isnan(target)) continue;
      counts[c] += 1 - target;
      counts[outputs + c] += target;
    }
    for (Index i = 0; i < 2 * outputs; ++i) totals[i] += counts[i];
  }
  group.sum(ExactSum::digits_of(totals));
  std::vector<double> counts(totals.size());
  std::ranges::transform(totals, counts.begin(), &ExactSum::value);
  return counts;
}

/// As in scikit-learn: the classes that occur share the total weight equally.
std::vector<double> balanced(std::vector<double> counts) {
  double total = 0, classes = 0;
  for (const double count : counts) {
    total += count;
    classes += count > 0 ? 1 : 0;
  }
  for (double& count : counts) count = count > 0 ? total / (classes * count) : 1;
  return counts;
}

std::vector<double> balanced_weights(const Group& group, const Task& task, const Dataset& data) {
  std::vector<double> counts = count_targets(group, task, data);
  const Index outputs = task.outputs();
  if (!task.has_sigmoids()) return balanced({counts.begin() + outputs, counts.end()});
  for (Index c = 0; c < outputs; ++c) {
    const std::vector<double> pair = balanced({counts[c], counts[outputs + c]});
    counts[c] = pair[0];
    counts[outputs + c] = pair[1];
  }
  return counts;
}

/// Unless they weigh samples, those of many labels are for their ones, like PyTorch's pos_weight.
std::vector<double> given_weights(const Task& task, std::vector<double> weights) {
  if (std::ssize(weights) != task.classes.count()) {
    throw AgreedError(Status::usage,
                      fmt::format("--class-weights has {}, but the data has {}",
                                  counted(std::ssize(weights), "number"), task.summary()));
  }
  if (std::ranges::max(weights) == 0) throw AgreedError(Status::usage, "--class-weights are all 0");
  if (task.has_many_labels() && !task.weighs_samples)
    weights.insert(weights.begin(), weights.size(), 1);
  return weights;
}

}  // namespace

Task fitted_task(const Group& group, Task task, const Dataset& train,
                 const TaskSettings& settings) {
  const bool weighs = settings.weighs_classes();
  if (weighs && (is_of_values(task.loss) || task.loss == LossKind::dice)) {
    throw AgreedError(Status::usage, fmt::format("--class-weights does not apply to the loss {}",
                                                 name_of(task.loss, kLossNames)));
  }
  if (weighs) {
    task.weights = settings.balances_classes ? balanced_weights(group, task, train)
                                             : given_weights(task, settings.class_weights);
  }
  if (settings.standardize && is_of_values(task.loss)) {
    task.scaling = standardization_of(group, train.targets, train.size(),
                                      std::bind_front(&Dataset::row, &train), task.ignored);
  }
  return task;
}

}  // namespace covey
