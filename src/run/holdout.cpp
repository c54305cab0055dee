#include "run/holdout.hpp"

#include <cmath>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/source.hpp"
#include "data/splitting.hpp"

namespace covey {
namespace {

/// Numbers the distinct values in the order in which they first occur.
template <class T>
std::vector<Index> numbered_in_order(const std::vector<T>& values) {
  std::map<T, Index> known;
  std::vector<Index> numbers;
  numbers.reserve(values.size());
  for (const T& value : values) numbers.push_back(known.emplace(value, known.size()).first->second);
  return numbers;
}

std::vector<std::string> groups_of(const Split& split, const TrainSettings& settings) {
  const bool is_packed = !split.file.source().image_array(split.name).layout.empty();
  const bool goes_without = settings.edition == Edition::first && settings.groups.empty() &&
                            (!is_packed || (settings.splits_at_random && !settings.folds));
  return split.file.groups(split.name, goes_without ? kNoGroups : settings.groups);
}

/// Each sample's, rather than each row's.
std::vector<Index> groups_of_samples(const SampleSet& data) {
  std::vector<Index> groups;
  for (Index sample = 0; !data.groups.empty() && sample < data.size(); ++sample)
    groups.push_back(data.groups[data.row(sample)]);
  return numbered_in_order(groups);
}

/// The first of a fingerprint's fields tells that. The others may be left out, or be other ones.
bool are_the_samples(const SampleSet& data, const std::string& known) {
  Dataset first = data.all_fields().front();
  first.weights = {};
  return known.starts_with(fingerprint(SampleSet::of(first)));
}

}  // namespace

std::string training_split(const DataFile& file, const TrainSettings& settings) {
  return settings.split.empty() ? file.require({"train", "root"}) : file.require({settings.split});
}

SampleSet load_training_split(const Group& group, const FieldFiles& files, const Outputs& outputs,
                              const TrainSettings& settings) {
  const DataFile& file = files.lead();
  const std::string split = training_split(file, settings);
  files.require_weights(split);
  SampleSet all = outputs.load(group, files, split);
  if (!holds_out(settings)) return all;
  all.groups = numbered_in_order(groups_of({file, split}, settings));
  group.agree([&] {
    if (all.groups.empty() && !settings.groups.empty() && settings.groups != kNoGroups)
      refuse("{} has no array '{}' for --groups", file.source().origin(split), settings.groups);
    if (!all.groups.empty() && settings.splits_at_random && !settings.folds)
      refuse("holdout = \"random\" would divide the groups; take it out, or give --groups none");
  });
  if (settings.groups.empty() && !all.groups.empty()) {
    all.inputs[all.leading()].notes.push_back(fmt::format(
        "each of the data's {} is kept whole", counted(std::ranges::max(all.groups) + 1, "group")));
  }
  return all;
}

std::vector<std::string> group_names(const Split& split, const SampleSet& some,
                                     const TrainSettings& settings) {
  const std::vector<std::string> all = groups_of(split, settings);
  std::vector<std::string> names;
  for (Index sample = 0; !all.empty() && sample < some.size(); ++sample)
    names.push_back(all[some.row(sample)]);
  return names;
}

void require_apart(const Group& group, const std::vector<Split>& splits,
                   const TrainSettings& settings) {
  std::map<std::string, const Split*> homes;
  std::set<const Split*> with_groups;
  for (const Split& split : splits) {
    const std::vector<std::string> names = groups_of(split, settings);
    if (!names.empty()) with_groups.insert(&split);
    group.agree([&] {
      for (const std::string& name : names) {
        const Split& home = *homes.emplace(name, &split).first->second;
        if (&home == &split) continue;
        refuse(
            "the group '{}' is in both {} and {}, so a model could score by recognising it. Move "
            "each group into one split, or give --groups none if that is meant",
            name, home.file.source().origin(home.name), split.file.source().origin(split.name));
      }
    });
  }
  if (settings.groups.empty() || settings.groups == kNoGroups || holds_out(settings)) return;
  if (with_groups.size() > 1) return;
  throw AgreedError(Status::usage,
                    "--groups needs --val-fraction, --folds, or two splits that have that array");
}

std::vector<Index> folds_of(const SampleSet& all, const Outputs& outputs,
                            const TrainSettings& settings) {
  if (settings.folds > all.size()) {
    refuse("--folds {} is more than the {}", *settings.folds, counted(all.size(), "sample"));
  }
  return stratified_folds(outputs.strata(all), all.groups, *settings.folds, settings.seed);
}

Division split_off(const SampleSet& all, const Outputs& outputs, const TrainSettings& settings) {
  if (!settings.folds) return split_off_share(all, settings.val_fraction, outputs, settings);
  const std::vector<Index> folds = folds_of(all, outputs, settings);
  return hold_out(all, [&](Index sample) { return folds[sample] == settings.fold; });
}

Division split_off_share(const SampleSet& some, double share, const Outputs& outputs,
                         const TrainSettings& settings) {
  const Index count = std::llround(share * static_cast<double>(some.size()));
  if (count == 0 || count == some.size()) {
    refuse("--val-fraction {} of {} leaves nothing to {} on", share, counted(some.size(), "sample"),
           count == 0 ? "score" : "train");
  }
  const std::vector<bool> held =
      !settings.splits_at_random || settings.folds
          ? stratified_choice(outputs.strata(some), groups_of_samples(some), count, settings.seed)
          : random_choice(some.size(), count, settings.seed);
  return hold_out(some, [&](Index sample) { return held[sample]; });
}

std::optional<Division> divided_as(const Group& group, const Provenance& run,
                                   const FieldFiles& files, const Outputs& outputs) {
  Division division;
  try {
    TrainSettings settings;
    group.agree([&] { settings = stored_settings(run); });
    division.first = load_training_split(group, files, outputs, settings);
    if (holds_out(settings))
      group.agree([&] { division = split_off(division.first, outputs, settings); });
  } catch (const AgreedError&) {
    return std::nullopt;  // it lacks the run's split, groups or classes
  }
  const bool has_held = !division.second.inputs.empty();
  bool is_the_same = false;
  group.on_chief([&] {
    is_the_same = has_held ? are_the_samples(division.second, run.validation_data)
                           : are_the_samples(division.first, run.train_data);
  });
  return group.broadcast_value(is_the_same) ? std::optional(std::move(division)) : std::nullopt;
}

}  // namespace covey
