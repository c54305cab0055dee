#include "run/model_of_run.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/imported_model.hpp"
#include "graph/parameter_layout.hpp"
#include "run/run_folder.hpp"
#include "run/settings.hpp"

namespace covey {
namespace {

/// Their names and sizes.
std::map<std::string, Index> parameters_of(const ModelFile& model) {
  std::map<std::string, Index> sizes;
  if (const std::optional<Graph> graph = try_graph(model, {})) {
    const ParameterLayout layout(*graph);
    for (const PlacedParameter& parameter : layout.stored())
      sizes[parameter.name] = parameter.range.size();
  }
  return sizes;
}

std::optional<ModelFile> try_to_import(const std::string& path) {
  try {
    return import_model(path).file;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A run keeps the graph that it began with, even if the same source now means another.
ModelFile as_it_was_read(ModelFile now, const ModelFile& kept) {
  if (kept.source.empty() || same_definition(now, kept)) return now;
  if (same_definition(now, ModelFile::of_toml(kept.name, kept.source)))
    now.blueprint = kept.blueprint;
  return now;
}

}  // namespace

ModelFile model_of_run(const std::string& name, const std::string& folder) {
  if (name.empty()) refuse("--model is missing; try --model small-vgg");
  const std::optional<Snapshot> before = folder.empty() ? std::nullopt : heading_of_run(folder);
  if (!before || !before->description.model.blueprint) return find_model(name);
  ModelFile kept = before->description.model;
  if (!conventions_of(kept)) return as_it_was_read(find_model(name), kept);
  kept.has_weights = true;
  if (!exists(name) && stored_settings(before->provenance).model == absolute_path(name))
    return kept;
  // Where it came by way of TOML, the same file is translated into other layers today.
  if (kept.source.empty() || !is_importable(name)) return find_model(name);
  const std::optional<ModelFile> now = try_to_import(name);
  return !now || parameters_of(*now) == parameters_of(kept) ? kept : *now;
}

}  // namespace covey
