#include "formats/model_tasks.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx_origin.hpp"
#include "model/roles.hpp"
#include "objective/graph_geometry.hpp"

namespace covey {
namespace {

/// With sizes for the outputs that let the model be built before the data has told the true ones.
/// Two seldom fails, but a residual upscaler, say, must give as many channels as it takes.
ModelEnds trial_ends(const Description& description) {
  ModelEnds ends;
  for (const InputDescription& input : description.inputs)
    ends.inputs.push_back({input.network_shape()});
  if (conventions_of(description.model)) return ends;
  const std::vector<Blueprint::Output> declared = blueprint_of(description.model).outputs;
  ends.outputs.resize(declared.size(), {2});
  if (try_graph(description.model, ends)) return ends;
  for (std::size_t i = 0; i < declared.size(); ++i)
    ends.outputs[i].size = declared[i].size.value_or(description.lead().shape.channels());
  return ends;
}

Head head_of(const ModelFile& model, ModelEnds ends, std::size_t which, std::size_t leading) {
  const std::optional<Conventions> imported = conventions_of(model);
  Head head{model.name};
  head.ends_in_sigmoid = imported && imported->ending(which) == Ending::sigmoid;
  head.is_of_keras = imported && imported->defaults.contains("formulas");
  const std::optional<Graph> graph = try_graph(model, ends);
  if (!graph) return head;

  const Shape& output = graph->output(which);
  if (!imported) ++*ends.outputs[which].size;
  const std::optional<Graph> wider = imported ? graph : try_graph(model, ends);
  if (wider && wider->output(which) == output) head.outputs = output.channels();
  head.gives_maps = output.pixels() > 1;
  head.geometry = geometry_of(*graph, which, leading);
  return head;
}

/// The task, with what an earlier training chose for such targets and the settings leave open.
Task continued(Task task, const Task& earlier, const TaskSettings& settings) {
  if (task.kind != earlier.kind || task.classes.labels != earlier.classes.labels) return task;
  task.scaling = earlier.scaling;
  if (!task.classes.are_named()) task.classes = earlier.classes;
  if (task.loss != earlier.loss || task.classes.names != earlier.classes.names) return task;
  if (settings.loss_weights.empty()) task.loss_weight = earlier.loss_weight;
  if (!settings.weighs_classes()) {
    task.weights = earlier.weights;
    task.weighs_samples = earlier.weighs_samples;
  }
  return task;
}

Task infer_task(const Group& group, const Split& train, const std::optional<Split>& validation,
                const TaskSettings& settings, Head head, const std::optional<Task>& earlier) {
  if (!earlier) return infer_task(group, train, validation, settings, head);
  TaskSettings known = settings;
  if (!known.ignored && train.file.numbers(train.name, head.sides_for(train)))
    known.ignored = earlier->ignored;
  if (!known.loss && earlier->is_soft) known.loss = earlier->loss;
  if (earlier->picks_a_class()) head.labels = earlier->classes.labels;
  return continued(infer_task(group, train, validation, known, head), *earlier, settings);
}

void require_size(const ModelFile& model, std::size_t output, const Head& head) {
  const Blueprint::Output declared = blueprint_of(model).outputs[output];
  if (head.outputs || declared.size || conventions_of(model)) return;
  refuse("the output {0} has no targets to tell its size; give 'size' under [outputs.{0}]",
         declared.name);
}

void take_defaults(const Conventions& conventions, const Options& options) {
  for (const Option& option : options) {
    if (conventions.defaults.contains(option.name))
      option.set(conventions.defaults.at(option.name));
  }
}

Description with_inputs_of(const ModelFile& model, const Graph& graph) {
  Description description{model};
  for (std::size_t i = 0; i < graph.inputs().size(); ++i)
    description.inputs.push_back({graph.inputs()[i].name, graph.input(i)});
  for (const Port& port : graph.outputs())
    description.outputs.all.push_back({port.name, nullptr, port.role});
  for (const Port& port : graph.targets())
    description.outputs.targets.push_back({port.name, graph.nodes()[port.node].shape});
  return description;
}

/// Of a model that brings its own loss. Collective.
Outputs outputs_with_roles(const Blueprint& blueprint, const FieldSplit& train,
                           const Shape& input) {
  Outputs outputs;
  for (const Blueprint::Output& output : blueprint.outputs)
    outputs.all.push_back({output.name, nullptr, output.role});
  for (const Blueprint::Layer& layer : blueprint.layers) {
    if (!layer.is_target()) continue;
    outputs.targets.push_back(Target::of(train.files, outputs.targets.size(), train.name,
                                         layer.name, layer.declared_shape(), input));
  }
  return outputs;
}

Outputs outputs_for(const Group& group, const Description& description, const ModelEnds& ends,
                    const FieldSplit& train, const std::optional<FieldSplit>& validation,
                    const TaskSettings& settings) {
  const std::vector<std::string> names = port_names(description.model).outputs;
  Outputs outputs;
  for (std::size_t i = 0; i < names.size(); ++i) {
    Outputs::Output& output = outputs.all.emplace_back(names[i]);
    const Head head = head_of(description.model, ends, i, description.leading());
    if (train.files.output(i) == nullptr) {
      group.agree([&] { require_size(description.model, i, head); });
      continue;
    }
    std::optional<Task> earlier;
    group.agree([&] { earlier = exported_task(description.model, i); });
    std::optional<Split> scored;
    if (validation && validation->files.output(i) != nullptr)
      scored.emplace(*validation->files.output(i), validation->name);
    output.objective =
        make_objective(infer_task(group, {train.files.labelled(i, train.name), train.name}, scored,
                                  settings.of_output(i, names), head, earlier));
  }
  return outputs;
}

}  // namespace

Outputs infer_outputs(const Group& group, const Description& description, const FieldSplit& train,
                      const std::optional<FieldSplit>& validation, const TaskSettings& settings) {
  if (has_roles(description.model))
    return outputs_with_roles(blueprint_of(description.model), train,
                              description.lead().network_shape());
  const ModelEnds ends = trial_ends(description);
  try {
    return outputs_for(group, description, ends, train, validation, settings);
  } catch (const AgreedError&) {
    // No targets suit a model that cannot be built, and then that is the thing to mend.
    group.agree([&] { read_graph(description.model, ends); });
    throw;
  }
}

Description assumed_description(const ModelFile& model, const Graph& graph,
                                const TaskSettings& settings) {
  Description description = with_inputs_of(model, graph);
  Outputs& outputs = description.outputs;
  for (std::size_t i = 0; i < outputs.all.size() && !outputs.have_roles(); ++i) {
    outputs.all[i].objective = make_objective(
        assumed_task(graph, settings.of_output(i, outputs.names()), i, description.leading()));
  }
  return description;
}

TaskSettings compiled_settings(const ModelFile& model) {
  TaskSettings settings;
  take_defaults(conventions_of(model).value_or(Conventions{}), options_of(settings));
  return settings;
}

Description assumed_description(const ModelFile& model) {
  const Graph graph = read_graph(model, {});
  const Conventions conventions = conventions_of(model).value_or(Conventions{});
  Description description = with_inputs_of(model, graph);
  Outputs& outputs = description.outputs;
  for (std::size_t i = 0; i < outputs.all.size() && !outputs.have_roles(); ++i) {
    TaskSettings settings = compiled_settings(model).of_output(i, outputs.names());
    if (!settings.loss && conventions.ending(i) == Ending::sigmoid) settings.loss = LossKind::bce;
    const std::optional<Task> own = exported_task(model, i);
    outputs.all[i].objective =
        make_objective(own ? *own : assumed_task(graph, settings, i, description.leading()));
  }
  ReadOptions reading;
  take_defaults(conventions, options_of(reading));
  for (std::size_t i = 0; i < description.inputs.size(); ++i)
    description.inputs[i].pixel_scale = reading.scale_of(i);
  return description;
}

}  // namespace covey
