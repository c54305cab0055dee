#include "run/lineage.hpp"

#include "base/files.hpp"
#include "formats/weights.hpp"
#include "model/roles.hpp"
#include "run/continuation.hpp"
#include "run/run_folder.hpp"

namespace covey {

StartingWeights StartingWeights::of(const Group& group, const TrainSettings& settings,
                                    bool has_begun) {
  StartingWeights start;
  group.on_chief([&] {
    const std::string& path = settings.init.empty() ? settings.model : settings.init;
    if (has_begun && (settings.edition == Edition::first || !exists(path))) return;
    const std::optional<std::string> file = initial_weights_of(settings);
    if (!file) return;
    const Weights weights = read_weights(*file);
    start.checksum = Fingerprint::of(weights.arrays).text();
    start.origin =
        settings.init.empty() ? Origin{.provenance = weights.origin.provenance} : weights.origin;
  });
  group.broadcast(start.checksum);
  broadcast(group, start.origin);
  return start;
}

std::vector<Shape> Lineage::inputs_for(const TrainSettings& settings) const {
  if (!precedent) return {};
  const Description& before = precedent->description;
  const PortNames ports = port_names(settings.model_file);
  if (ports.inputs.size() != before.inputs.size() ||
      ports.outputs.size() != before.outputs.all.size() ||
      ports.labelled.size() != before.outputs.labelled_names().size() ||
      has_roles(settings.model_file) != before.outputs.have_roles())
    return {};
  const TrainSettings was = stored_settings(precedent->provenance);
  // Python hands the same arrays over under another path each time.
  const bool has_its_data = was.data == absolute_path(settings.data) || !exists(was.data);
  const bool is_alike = has_its_data && was.reading.labels == settings.reading.labels &&
                        was.reading.size == settings.reading.size;
  std::vector<Shape> shapes(has_begun || is_alike ? before.inputs.size() : 0);
  for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = before.inputs[i].shape;
  return shapes;
}

const Description* Lineage::description_for(TrainSettings settings, const FieldFiles& files,
                                            const std::vector<Shape>& inputs) const {
  if (inputs_for(settings) != inputs) return nullptr;
  for (std::size_t i = 0; const Outputs::Output& output : precedent->description.outputs.all) {
    if (output.role == PortRole::none &&
        (output.objective == nullptr) != (files.output(i++) == nullptr))
      return nullptr;
  }
  TrainSettings was = stored_settings(precedent->provenance);
  pass_over_what_is_settled(was, settings);
  const bool asks_the_same = to_toml(options_of(was.task)) == to_toml(options_of(settings.task));
  return asks_the_same ? &precedent->description : nullptr;
}

std::optional<Snapshot> heading_of_run(const Group& group, const std::string& folder) {
  std::optional<Snapshot> heading;
  group.on_chief([&] { heading = heading_of_run(folder); });
  if (!group.broadcast_value(heading.has_value())) return std::nullopt;
  if (!heading) heading.emplace();
  broadcast(group, heading->description);
  broadcast(group, heading->provenance);
  broadcast(group, heading->progress, heading->description.outputs);
  return heading;
}

}  // namespace covey
