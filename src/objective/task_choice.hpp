#pragma once

#include "base/options.hpp"
#include "data/augmentation.hpp"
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
  std::vector<double> loss_weights;  ///< none, one for all outputs, or one for each
  bool keeps_head = false;
  std::vector<std::optional<LossKind>> losses;  ///< instead of `loss`, one for each output

  bool weighs_classes() const { return balances_classes || !class_weights.empty(); }
  /// Those for one of these outputs. Refuses lists of another length. The refusal is agreed.
  TaskSettings of_output(std::size_t which, const std::vector<std::string>& outputs) const;
};

Options options_of(TaskSettings& settings);
/// Only --loss.
Option loss_option(TaskSettings& settings, const std::string& help);

/// One part of a file.
struct Split {
  const DataFile& file;
  std::string name;
};

/// What a model says about its task.
struct Head {
  std::string model;             ///< its name
  std::optional<Index> outputs;  ///< unless it has as many as the data asks for
  std::vector<Index> labels;     ///< of its classes, if it knows them
  bool gives_maps = false;
  bool ends_in_sigmoid = false;
  bool is_of_keras = false;
  MapGeometry geometry;

  /// Those of its maps for these samples, if they are not the samples' own. Collective.
  Shape sides_for(const Split& split) const;
};

/// The one that suits the targets of a run: those of `train`, of its file's other splits, and of
/// `validation` if that is in a file of its own. Refuses targets that could mean two things, and a
/// loss that does not fit them. Collective.
Task infer_task(const Group& group, const Split& train, const std::optional<Split>& validation,
                const TaskSettings& settings, const Head& head);

/// The one that is assumed where there is a network but no data.
Task assumed_task(const Graph& graph, const TaskSettings& settings = {}, std::size_t output = 0,
                  std::size_t input = 0);

/// Refuses to move the inputs of targets that would stay as they are, unless that is accepted.
void check_movable(const Task& task, const Augmentation& augmentation, const Accepted& accepted);

/// The task with the class weights and the scaling of values that the settings ask for, which may
/// follow from the samples that are trained on. Collective.
Task fitted_task(const Group& group, Task task, const Dataset& train, const TaskSettings& settings);

}  // namespace covey
