#include "inference/imported_task.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/imported_model.hpp"
#include "formats/onnx_origin.hpp"
#include "graph/parameter_layout.hpp"
#include "objective/graph_geometry.hpp"

namespace covey {
namespace {

bool has_weights_for(const Description& model, const Shape& input) {
  const std::optional<Graph> graph = try_graph(model.model, ModelEnds::of(input));
  return graph && ParameterLayout(*graph).count() == ParameterLayout(model.graph()).count();
}

Task with_loss(const Description& model, LossKind loss) {
  Task task = model.task();
  if (!is_of_values(task.loss) || !is_of_values(loss)) return assumed_task(model.graph(), {loss});
  task.loss = loss;
  return task;
}

void resize(Description& model, const Shape& input) {
  Task task = model.task();
  if (task.is_per_pixel())
    task.geometry = geometry_of(read_graph(model.model, ModelEnds::of(input)));
  model.input = input;
  model.objective = make_objective(task);
}

void suit(const Group& group, Description& model, const DataChoice& choice, Wanted wanted) {
  const DataFile file(group, choice.path, choice.reading_for(model), model.clues());
  const Split split{file, split_of(file, choice, wanted)};
  const Shape shape = file.shape(split.name);
  group.agree([&] {
    const ModelFile turned = with_axes_of({shape, choice.reading.layout}, model.model);
    if (turned.text == model.model.text) return;
    model = assumed_description(turned);
    if (choice.loss) model.objective = make_objective(with_loss(model, *choice.loss));
  });
  if (has_weights_for(model, shape)) resize(model, shape);
  const std::optional<Task> own = exported_task(model.model);
  if (own && own->loss == model.task().loss) return;
  TaskSettings settings = compiled_settings(model.model);
  if (choice.loss) settings.loss = choice.loss;
  settings.keeps_head = true;
  model.objective =
      make_objective(infer_task(group, model.model, model.input, split, {}, settings));
}

}  // namespace

Description suited_to(const Group& group, Description model, const DataChoice& choice,
                      Wanted wanted) {
  group.agree([&] {
    if (choice.loss.value_or(model.task().loss) == model.task().loss) return;
    if (!model.model.has_weights)
      refuse("this run was trained with --loss {}, and keeps it",
             name_of(model.task().loss, kLossNames));
    model.objective = make_objective(with_loss(model, *choice.loss));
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
