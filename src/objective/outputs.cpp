#include "objective/outputs.hpp"

#include "base/error.hpp"
#include "objective/sample_weights.hpp"

#include "base/leading_input.hpp"
#include "graph/graph.hpp"
#include "objective/task_choice.hpp"

namespace covey {
namespace {

Field read_weights(const Group& group, const DataFile& file, const std::string& split,
                   const Task& task) {
  const Shape input = file.shape(split);
  const Shape sides = task.output_shape(input).spatial();
  Field weights = file.numbers(split, sides);
  if (!weights)
    throw AgreedError(Status::usage, file.targets_origin(split) + " holds strings, not weights");
  check_weights(group, task, input, weights, file.targets_origin(split),
                /*are_all=*/!file.opened().options.feeding.is_delivery);
  if (sides.rank() == 1 && weights.shape == sides) weights.shape.append(1);
  return weights;
}

std::vector<SampleSet::Targets> read_targets(const std::vector<Target>& targets,
                                             const FieldFiles& files, const std::string& split) {
  std::vector<SampleSet::Targets> all;
  all.reserve(targets.size());
  for (const Target& target : targets) all.push_back({target.read(files, all.size(), split)});
  return all;
}

}  // namespace

std::vector<Outputs::Trained> Outputs::trained() const {
  std::vector<Trained> some;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].objective) some.push_back({i, are_several() ? all[i].name : "", all[i].objective});
  }
  return some;
}

std::vector<Outputs::Averaged> Outputs::averaged() const {
  const bool has_one_loss = std::ranges::count(all, PortRole::loss, &Output::role) == 1;
  std::vector<Averaged> some;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool is_metric = all[i].role == PortRole::metric;
    if (is_averaged(all[i].role))
      some.push_back({i, is_metric || !has_one_loss ? all[i].name : "", is_metric});
  }
  return some;
}

Outputs Outputs::with_predictions(const Graph& graph) const {
  const std::size_t lead = leading_input(
      graph.inputs(), [&](const Port& port) { return graph.nodes()[port.node].shape; });
  Outputs outputs = *this;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].role == PortRole::prediction)
      outputs.all[i].objective = make_objective(assumed_task(graph, {LossKind::mse}, i, lead));
  }
  return outputs;
}

std::vector<std::string> Outputs::labelled_names() const {
  if (!have_roles()) return names();
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::name);
  return names;
}

bool Outputs::can_score(const SampleSet& data) const {
  return have_roles() ? data.labelled().size() == targets.size() : !data.labelled().empty();
}

// By the first output that is trained, or the first target that is a class.
std::vector<Index> Outputs::strata(const SampleSet& data) const {
  if (!have_roles()) {
    const Trained first = labelled_in(data).trained().front();
    return first.objective->strata(data.of_output(first.index));
  }
  for (const std::size_t target : data.labelled()) {
    if (std::optional<std::vector<Index>> classes = classes_in(data, target))
      return std::move(*classes);
  }
  return std::vector<Index>(data.size());
}

std::vector<std::string> Outputs::names() const {
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Output::name);
  return names;
}

Outputs Outputs::labelled_in(const SampleSet& data) const {
  Outputs some = *this;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!data.has_targets(i)) some.all[i].objective = nullptr;
  }
  return some;
}

std::vector<ScoreKind> Outputs::scores() const {
  std::vector<ScoreKind> kinds;
  if (are_several() || have_roles()) kinds.push_back(kLoss);
  for (const auto& [index, name, is_metric] : averaged()) {
    if (!name.empty()) kinds.push_back(is_metric ? ScoreKind::own(name) : kLoss.of(name));
  }
  for (const Trained& output : trained()) {
    for (const ScoreKind& kind : output.task().scores()) kinds.push_back(kind.of(output.name));
  }
  return kinds;
}

Tallies Outputs::blank_tallies() const {
  Tallies tallies;
  for (const Averaged& output : averaged())
    tallies.outputs.push_back({.name = output.name, .is_metric = output.is_metric});
  for (const Trained& output : trained())
    tallies.outputs.push_back({output.name, output.task().loss_weight});
  return tallies;
}

MapGeometries Outputs::maps() const {
  MapGeometries maps;
  for (const Trained& output : trained()) maps.push_back(output.task().map());
  return maps;
}

TargetMaps Outputs::target_maps(const Shape& input) const {
  TargetMaps maps{.can_be_missing = !have_roles()};
  for (const Target& target : targets)
    maps.geometries.push_back(target.lies_on(input) ? std::optional(MapGeometry{}) : std::nullopt);
  for (std::size_t i = 0; i < all.size() && !have_roles(); ++i)
    maps.geometries.push_back(all[i].objective ? all[i].objective->task().map() : std::nullopt);
  return maps;
}

bool Outputs::has_maps() const {
  return std::ranges::any_of(targets, [](const Target& one) { return one.shape.pixels() > 1; }) ||
         std::ranges::any_of(trained(),
                             [](const Trained& one) { return one.task().is_per_pixel(); });
}

bool Outputs::read_as(const Outputs& others) const {
  return targets == others.targets &&
         std::ranges::equal(trained(), others.trained(),
                            [](const Trained& one, const Trained& other) {
                              return one.index == other.index && one.task().reads_as(other.task());
                            });
}

std::string Outputs::summary() const {
  if (have_roles()) return "its own loss";
  std::string text;
  for (const Trained& output : trained()) {
    text += (text.empty() ? "" : " and ") + output.task().summary();
    if (are_several()) text += " as " + output.name;
  }
  return text;
}

SampleSet Outputs::load(const Group& group, const FieldFiles& files,
                        const std::string& split) const {
  if (files.is_fed())
    return files.whole([*this, split](const Group& ranks, const FieldFiles& some) {
      return load(ranks, some, split);
    });
  const auto checked = [&](SampleSet data) {
    group.agree([&] { require_matching_sides(data, target_maps(data.shape())); });
    return data;
  };
  if (have_roles()) return checked(files.load(split, read_targets(targets, files, split)));
  std::vector<SampleSet::Targets> read(all.size());
  for (const Trained& output : trained()) {
    if (files.output(output.index) == nullptr) continue;
    SampleSet::Targets& own = read[output.index];
    own.values = output.objective->read_targets(group, files.labelled(output.index, split), split);
    if (const DataFile* file = files.weights(output.index, split))
      own.weights = read_weights(group, *file, split, output.task());
  }
  if (std::ranges::none_of(read, [](const auto& one) { return bool(one.values); }))
    throw AgreedError(Status::usage,
                      "--labels names only outputs that the model was not trained for");
  return checked(files.load(split, std::move(read)));
}

}  // namespace covey
