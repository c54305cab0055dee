#include "run/model_of_run.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/imported_model.hpp"
#include "graph/parameter_layout.hpp"
#include "run/run_folder.hpp"
#include "run/settings.hpp"

namespace covey {
namespace {

/// Whether one has all that the other trains, by name and size. Releases differ in which of the
/// other tensors they keep as weights, and which they build into the graph.
bool trains_only_what_it_has(const ModelFile& trainer, const ModelFile& holder) {
  const std::optional<Graph> one = try_graph(trainer, {}), other = try_graph(holder, {});
  if (!one || !other) return false;
  const ParameterLayout trained(*one), held(*other);
  std::map<std::string, Index> sizes;
  for (const PlacedParameter& p : held.stored()) sizes[p.name] = p.range.size();
  return std::ranges::all_of(trained.stored(), [&](const PlacedParameter& p) {
    return !trained.is_trained(p) || sizes[p.name] == p.range.size();
  });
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
  if (!now) return kept;
  return trains_only_what_it_has(*now, kept) && trains_only_what_it_has(kept, *now) ? kept : *now;
}

}  // namespace covey
