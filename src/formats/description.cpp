#include "formats/description.hpp"

#include "base/error.hpp"
#include "base/leading_input.hpp"
#include "base/text.hpp"
#include "formats/head.hpp"
#include "model/roles.hpp"

namespace covey {
namespace {

std::string place_of_input(const std::string& name) { return "inputs/" + name + '/'; }

/// The lists of the only output lie at the root.
std::string place_of_output(const std::string& name, std::size_t count) {
  return count == 1 ? "" : "outputs/" + name + '/';
}

std::vector<std::string> names_at(const Bundle& stored, const std::string& key,
                                  const std::string& origin) {
  if (!stored.strings.contains(key) || stored.strings.at(key).empty())
    refuse("{} is damaged: it has no /{}", origin, key);
  return stored.strings.at(key);
}

/// Their weights get no gradient, and must not decay either.
void freeze_idle_layers(const Outputs& outputs, Graph& graph) {
  if (outputs.have_roles()) return;  // as in the frameworks, their statistics go on
  std::vector<int> ends;
  for (const Outputs::Trained& output : outputs.trained())
    ends.push_back(graph.outputs()[output.index].node);
  const std::vector<bool> is_used = nodes_leading_to(graph, ends);
  for (int i = 0; i < std::ssize(graph.layers()); ++i) {
    const Layer& layer = graph.layers()[i];
    if (std::count(is_used.begin() + layer.nodes.begin, is_used.begin() + layer.nodes.end, true) ==
            0 &&
        graph.has_parameters(layer))
      graph.set_trainable(i, false);
  }
}

/// A target becomes an input whose values stay as they are.
InputDescription input_called(const Description& model, const std::string& name) {
  const auto input = std::ranges::find(model.inputs, name, &InputDescription::name);
  if (input != model.inputs.end()) return *input;
  const Shape& shape = std::ranges::find(model.outputs.targets, name, &Target::name)->shape;
  return {.name = name, .shape = shape, .pixel_scale = 1};
}

/// Gives the outputs the roles that the model says, and the targets their stored shapes.
void add_roles(const Bundle& stored, const std::string& origin, Description& description) {
  const Blueprint& blueprint = blueprint_of(description.model);
  Outputs& outputs = description.outputs;
  if (blueprint.outputs.size() != outputs.all.size())
    refuse("{} is damaged: its outputs are not those of its graph", origin);
  for (std::size_t i = 0; i < outputs.all.size(); ++i)
    outputs.all[i].role = blueprint.outputs[i].role;
  const PortNames ports = port_names(description.model);
  for (const std::string& name : ports.labelled) {
    const Shape shape =
        InputDescription::from(stored.within(place_of_input(name)), name, origin).shape;
    if (shape.rank() == 0) refuse("{} is damaged: its target has no shape", origin);
    outputs.targets.push_back({name, shape});
  }
}

}  // namespace

std::size_t Description::leading() const {
  return leading_input(inputs, [](const InputDescription& input) { return input.shape; });
}

std::string Description::inputs_text() const {
  std::string text;
  for (const InputDescription& input : inputs) {
    text += (text.empty() ? "" : " and ") + shape_text(input.shape);
    if (inputs.size() > 1) text += " as " + input.name;
  }
  return text;
}

bool Description::takes_any_size() const {
  return lead().patch || (lead().keeps_the_extent_of_scans() && outputs.has_maps());
}

SampleSet Description::as_taken(const SampleSet& data) const {
  const InputDescription& input = lead();
  return inputs.size() == 1 && !takes_any_size()
             ? framed(data, input.shape.spatial(), input.resize.value_or(Resize::stretch),
                      outputs.target_maps(input.shape))
             : data;
}

bool Description::takes(const std::vector<Shape>& shapes, std::size_t input) const {
  if (inputs.size() == 1 && takes_any_size())
    return shapes[0].rank() == lead().shape.rank() &&
           shapes[0].channels() == lead().shape.channels();
  const bool is_cut_alike =
      !inputs[input].patch || shapes[input].spatial() == shapes[leading()].spatial();
  return inputs[input].takes(shapes[input]) && is_cut_alike;
}

bool Description::reads_as(const Description& other) const {
  const auto reading_of = [](const InputDescription& input) {
    return std::tuple(input.pixel_scale, input.fill, input.space);
  };
  return outputs.read_as(other.outputs) &&
         std::ranges::equal(inputs, other.inputs, {}, reading_of, reading_of);
}

std::vector<FieldFiles::Input> Description::inputs_to_read() const {
  std::vector<FieldFiles::Input> all;
  all.reserve(inputs.size());
  for (const InputDescription& input : inputs) {
    all.push_back(
        {input.name,
         {.input = input.shape,
          .gives_maps = outputs.has_maps(),
          .is_trained = true,
          .takes_any_size = inputs.size() == 1 ? takes_any_size() : input.patch.has_value(),
          .resize = input.resize,
          .takes_crops = input.takes_crops,
          .space = input.space},
         input.pixel_scale,
         input.resize,
         input.fill});
  }
  return all;
}

Graph Description::graph() const {
  ModelEnds ends{.outputs = std::vector<OutputEnd>(outputs.all.size())};
  for (const InputDescription& input : inputs)
    ends.inputs.push_back(
        {input.network_shape(), input.standardize == Standardize::sample, input.normalization});
  for (const Outputs::Trained& output : outputs.trained())
    ends.outputs[output.index] = {output.task().outputs(), is_of_values(output.task().loss)};

  for (const Target& target : outputs.targets) ends.targets.push_back({target.shape});
  Graph graph = read_graph(model, ends);
  if (graph.inputs().size() != inputs.size() || graph.targets().size() != outputs.targets.size() ||
      graph.outputs().size() != outputs.all.size())
    refuse("{} has other inputs or outputs than its weights were trained with", model.name);
  for (const Outputs::Trained& output : outputs.trained())
    output.task().check_output(graph, output.index, leading());
  freeze_idle_layers(outputs, graph);
  return graph;
}

Description Description::for_predicting() const {
  if (!outputs.have_roles()) return *this;
  Description part{{}, {}, outputs.with_predictions(graph())};
  std::erase_if(part.outputs.all, [](const Outputs::Output& output) { return !output.objective; });
  if (part.outputs.all.empty()) refuse("{}", kNoPredictions);
  for (Outputs::Output& output : part.outputs.all) output.role = PortRole::none;
  part.model = predicting_part(model);
  const PortNames ports = port_names(part.model);
  for (const std::string& name : ports.inputs) part.inputs.push_back(input_called(*this, name));
  part.outputs.targets.clear();
  return part;
}

Bundle Description::stored() const {
  Bundle all{.strings = {{"output_names", outputs.names()}}};
  for (const InputDescription& input : inputs) {
    all.strings["input_names"].push_back(input.name);
    all.add(place_of_input(input.name), input.stored());
  }
  for (const auto& [name, shape] : outputs.targets)
    all.integers[place_of_input(name) + "shape"] = {shape.begin(), shape.end()};
  for (const Outputs::Trained& output : outputs.trained())
    all.add(place_of_output(output.name, outputs.all.size()), output.task().legend());
  return all;
}

Description Description::from(ModelFile model, const Bundle& stored, const std::string& origin) {
  Description description{std::move(model)};
  for (const std::string& name : names_at(stored, "input_names", origin)) {
    description.inputs.push_back(
        InputDescription::from(stored.within(place_of_input(name)), name, origin));
    if (description.inputs.back().shape.rank() == 0)
      refuse("{} is damaged: its input has no shape", origin);
  }
  const std::vector<std::string> names = names_at(stored, "output_names", origin);
  const bool brings_loss = has_roles(description.model);
  for (const std::string& name : names) {
    const Bundle legend = stored.within(place_of_output(name, names.size()));
    const bool has_task = !brings_loss && !legend.strings.empty();
    description.outputs.all.push_back(
        {name, has_task ? make_objective(Task::from_legend(legend, origin)) : nullptr});
  }
  if (brings_loss) add_roles(stored, origin, description);
  if (description.outputs.trained().empty() && !brings_loss)
    refuse("{} is damaged: none of its outputs has a task", origin);
  return description;
}

void broadcast(const Group& group, ModelFile& file) {
  std::string graph =
      file.blueprint && group.is_chief() && group.size() > 1 ? file.blueprint->json() : "";
  for (std::string* text : {&file.name, &file.source, &file.original, &graph})
    group.broadcast(*text);
  // The chief's own knows the lines of its source.
  if (!group.is_chief())
    file.blueprint = graph.empty()
                         ? nullptr
                         : std::make_shared<Blueprint>(Blueprint::from_json(graph, file.name));
  group.broadcast(file.warnings);
  file.has_weights = group.broadcast_value(file.has_weights);
}

void broadcast(const Group& group, Description& description) {
  broadcast(group, description.model);
  Bundle stored = group.is_chief() ? description.stored() : Bundle{};
  broadcast(group, stored);
  description = Description::from(description.model, stored, description.model.name);
}

}  // namespace covey
