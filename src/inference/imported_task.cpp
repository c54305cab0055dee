#include "inference/imported_task.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/imported_model.hpp"
#include "formats/model_tasks.hpp"
#include "formats/onnx_origin.hpp"
#include "graph/parameter_layout.hpp"
#include "model/roles.hpp"
#include "objective/graph_geometry.hpp"

namespace covey {
namespace {

/// Gives the model inputs of these shapes, if its weights suit them.
void resize(Description& model, const std::vector<Shape>& shapes) {
  ModelEnds ends;
  for (const Shape& shape : shapes) ends.inputs.push_back({shape});
  const std::optional<Graph> graph = try_graph(model.model, ends);
  if (!graph || ParameterLayout(*graph).count() != ParameterLayout(model.graph()).count()) return;

  for (std::size_t i = 0; i < shapes.size(); ++i) model.inputs[i].shape = shapes[i];
  for (const Outputs::Trained& output : model.outputs.trained()) {
    Task task = output.task();
    if (task.is_per_pixel()) task.geometry = geometry_of(*graph, output.index, model.leading());
    model.outputs.all[output.index].objective = make_objective(task);
  }
}

void give_losses(Description& model, const TaskSettings& given) {
  if (model.outputs.have_roles() && given.loss.value_or(LossKind::own) != LossKind::own)
    refuse("--loss does not apply to this model, which brings its own");
  for (const Outputs::Trained& output : model.outputs.trained()) {
    Task task = output.task();
    const LossKind loss =
        given.of_output(output.index, model.outputs.names()).loss.value_or(task.loss);
    if (loss == task.loss) continue;
    if (!model.model.has_weights)
      refuse("this run was trained with --loss {}, and keeps it", name_of(task.loss, kLossNames));
    if (is_of_values(task.loss) && is_of_values(loss)) {
      task.loss = loss;
    } else {
      task = assumed_task(model.graph(), {loss}, output.index, model.leading());
    }
    model.outputs.all[output.index].objective = make_objective(task);
  }
}

void take_shapes(const Group& group, Description& model, const std::vector<Shape>& shapes,
                 const DataChoice& choice) {
  group.agree([&] {
    if (shapes.size() > 1) return;
    const ModelFile turned = with_axes_of({shapes.front(), choice.reading.layout}, model.model);
    if (turned.text() == model.model.text()) return;
    model = assumed_description(turned);
    give_losses(model, choice.task);
  });
  resize(model, shapes);
}

/// Whether it is one of Covey's own exports, with the losses that it was trained with.
bool has_own_tasks(const Description& model) {
  bool has_any = false;
  for (const Outputs::Trained& output : model.outputs.trained()) {
    const std::optional<Task> own = exported_task(model.model, output.index);
    if (own && own->loss != output.task().loss) return false;
    has_any = has_any || own;
  }
  return has_any;
}

void suit(const Group& group, Description& model, const DataChoice& choice, Wanted wanted) {
  const FieldFiles files = choice.open(group, model);
  const FieldSplit split{files, split_of(files, choice, wanted)};
  take_shapes(group, model, files.shapes(split.name), choice);
  if (has_own_tasks(model)) return;

  TaskSettings settings = compiled_settings(model.model);
  if (choice.task.loss || !choice.task.losses.empty())
    std::tie(settings.loss, settings.losses) = std::tie(choice.task.loss, choice.task.losses);
  settings.keeps_head = true;
  for (const Outputs::Trained& output : infer_outputs(group, model, split, {}, settings).trained())
    model.outputs.all[output.index].objective = output.objective;
}

}  // namespace

Description suited_to(const Group& group, Description model, const DataChoice& choice,
                      Wanted wanted) {
  group.agree([&] {
    if (choice.task.loss == LossKind::own && model.model.has_weights)
      model = assumed_description(with_own_loss(model.model));
    give_losses(model, choice.task);
  });
  if (model.outputs.have_roles()) return model;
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
