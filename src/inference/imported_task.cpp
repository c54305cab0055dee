#include "inference/imported_task.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "graph/parameter_layout.hpp"

namespace covey {
namespace {

bool has_weights_for(const Description& model, const Shape& input) {
  const std::optional<Graph> graph = try_graph(model.model, {input});
  return graph && ParameterLayout(*graph).count() == ParameterLayout(model.graph()).count();
}

/// Data that lacks some classes may still number the others as the model does.
bool numbers_outputs(const Task& task, Index outputs) {
  const std::vector<Index>& labels = task.classes.labels;
  return task.picks_a_class() && task.loss != LossKind::bce && !task.classes.are_named() &&
         labels.front() >= 0 && labels.back() < outputs;
}

Task task_on(const Group& group, const Description& model, const Split& split, bool has_loss) {
  TaskSettings settings;
  if (has_loss || conventions_of(model.model)->defaults.contains("loss"))
    settings.loss = model.task().loss;
  Task task = infer_task(group, model.model, model.input, split, {}, settings);
  const Index outputs = model.task().outputs();
  if (task.outputs() == outputs) return task;
  if (!numbers_outputs(task, outputs)) {
    throw AgreedError(Status::usage,
                      fmt::format("{} has {}, but {} has {}; covey train replaces its head",
                                  model.model.name, counted(outputs, "output"),
                                  split.file.targets_origin(split.name), task.summary()));
  }
  task.classes = numbered_classes(outputs);
  return task;
}

void suit(const Group& group, Description& model, const DataChoice& choice, Wanted wanted) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.clues());
  const Split split{file, split_of(file, choice, wanted)};
  if (const Shape shape = file.shape(split.name); has_weights_for(model, shape))
    model.input = shape;
  model.objective = make_objective(task_on(group, model, split, choice.loss.has_value()));
}

}  // namespace

Description suited_to(const Group& group, Description model, const DataChoice& choice,
                      Wanted wanted) {
  group.agree([&] {
    if (choice.loss.value_or(model.task().loss) == model.task().loss) return;
    if (!model.model.has_weights)
      refuse("this run was trained with --loss {}, and keeps it",
             name_of(model.task().loss, kLossNames));
    model.objective = make_objective(assumed_task(model.graph(), {choice.loss}));
  });
  if (!model.model.has_weights || choice.path.empty()) return model;
  if (wanted == Wanted::inputs && group.broadcast_value(is_folder(choice.path))) return model;
  try {
    suit(group, model, choice, wanted);
  } catch (const AgreedError&) {
    if (wanted != Wanted::inputs) throw;  // else it is a picture, or has no targets that fit
  }
  return model;
}

}  // namespace covey
