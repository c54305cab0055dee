#pragma once

#include <functional>

#include "base/options.hpp"
#include "data/data_file.hpp"
#include "objective/task.hpp"

/// Which task a run has.
namespace covey {

enum class Standardize : std::uint8_t { channel, sample };
inline constexpr std::array<std::string_view, 2> kStandardizeNames{"channel", "sample"};

/// What the user says about it.
struct TaskSettings {
  std::optional<LossKind> loss;
  bool balances_classes = false;
  std::vector<double> class_weights;
  std::optional<Index> ignored;
  std::optional<Standardize> standardize;
};

Options options_of(TaskSettings& settings);

/// One part of a file.
struct Split {
  const DataFile& file;
  std::string name;
};

/// The shape that the model's output has where so many outputs are asked of it, if it can be made.
using OutputProbe = std::function<std::optional<Shape>(Index outputs)>;

/// The one that suits the targets of a run: those of `train`, of its file's other splits, and of
/// `validation` if that is in a file of its own. Refuses targets that could mean two things, and a
/// loss that does not fit them. Collective.
Task infer_task(const Group& group, const Split& train, const std::optional<Split>& validation,
                const TaskSettings& settings, const OutputProbe& probe);

/// The one that is assumed where there is a network but no data.
Task assumed_task(const Graph& graph, const TaskSettings& settings = {});

/// The task with the class weights and the scaling of values that the settings ask for, which may
/// follow from the samples that are trained on. Collective.
Task fitted_task(const Group& group, Task task, const Dataset& train, const TaskSettings& settings);

}  // namespace covey
