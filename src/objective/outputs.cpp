#include "objective/outputs.hpp"

#include "base/error.hpp"
#include "objective/sample_weights.hpp"

namespace covey {
namespace {

Field read_weights(const Group& group, const DataFile& file, const std::string& split,
                   const Task& task) {
  const Shape input = file.shape(split);
  const Field& weights = file.numbers(split, task.output_shape(input).spatial());
  if (!weights)
    throw AgreedError(Status::usage, file.targets_origin(split) + " holds strings, not weights");
  check_weights(group, task, input, weights, file.targets_origin(split));
  return weights;
}

}  // namespace

std::vector<Outputs::Trained> Outputs::trained() const {
  std::vector<Trained> some;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].objective) some.push_back({i, are_several() ? all[i].name : "", all[i].objective});
  }
  return some;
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
  if (are_several()) kinds.push_back(kLoss);
  for (const Trained& output : trained()) {
    for (const ScoreKind& kind : output.task().scores()) kinds.push_back(kind.of(output.name));
  }
  return kinds;
}

Tallies Outputs::blank_tallies() const {
  Tallies tallies;
  for (const Trained& output : trained())
    tallies.outputs.push_back({output.name, output.task().loss_weight});
  return tallies;
}

MapGeometries Outputs::maps() const {
  MapGeometries maps;
  for (const Trained& output : trained()) maps.push_back(output.task().map());
  return maps;
}

bool Outputs::has_maps() const {
  return std::ranges::any_of(trained(),
                             [](const Trained& one) { return one.task().is_per_pixel(); });
}

bool Outputs::read_as(const Outputs& others) const {
  return std::ranges::equal(trained(), others.trained(),
                            [](const Trained& one, const Trained& other) {
                              return one.index == other.index && one.task().reads_as(other.task());
                            });
}

std::string Outputs::summary() const {
  std::string text;
  for (const Trained& output : trained()) {
    text += (text.empty() ? "" : " and ") + output.task().summary();
    if (are_several()) text += " as " + output.name;
  }
  return text;
}

SampleSet Outputs::load(const Group& group, const FieldFiles& files,
                        const std::string& split) const {
  std::vector<SampleSet::Targets> targets(all.size());
  for (const Trained& output : trained()) {
    const bool is_read = output.task().has_targets();
    if (is_read && files.output(output.index) == nullptr) continue;
    SampleSet::Targets& own = targets[output.index];
    own.values = output.objective->read_targets(
        group, is_read ? files.labelled(output.index, split) : files.lead(), split);
    if (const DataFile* file = files.weights(output.index, split))
      own.weights = read_weights(group, *file, split, output.task());
  }
  if (std::ranges::none_of(targets, [](const auto& one) { return bool(one.values); }))
    throw AgreedError(Status::usage,
                      "--labels names only outputs that the model was not trained for");
  return files.load(split, std::move(targets));
}

}  // namespace covey
