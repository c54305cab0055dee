#include "data/collections/pattern_files.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/collections/pairs.hpp"
#include "data/collections/pattern.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

using Texts = Collection::Texts;

/// The files of one sample.
struct Files {
  Pattern::Values values;  ///< without the channel
  Texts channels, names;

  std::string value(const char* name) const { return values.contains(name) ? values.at(name) : ""; }
};

/// Each file is a sample, unless the pattern has channels.
std::vector<Files> samples_of(std::vector<Pattern::Match> matches, const Pattern& pattern) {
  const bool has_channels = pattern.has("channel");
  if (has_channels)
    std::ranges::stable_sort(matches, is_naturally_before,
                             [](const Pattern::Match& match) -> const std::string& {
                               return match.values.at("channel");
                             });
  std::vector<Files> samples;
  std::map<Pattern::Values, std::size_t> places;
  for (auto& [name, values] : matches) {
    const std::string channel = has_channels ? values.extract("channel").mapped() : "";
    const std::size_t place =
        has_channels ? places.emplace(values, samples.size()).first->second : samples.size();
    if (place == samples.size()) samples.push_back({values});
    if (const Texts& before = samples[place].channels; !before.empty() && before.back() == channel)
      refuse(
          "{0}{1} and {0}{2} would be the same channel of one sample; tell them apart with {{id}}, "
          "{{class}} or {{group}} in place of *",
          pattern.root(), samples[place].names.back(), name);
    samples[place].channels.push_back(channel);
    samples[place].names.push_back(name);
  }
  return samples;
}

/// Takes out those that have other channels than most, and says so of each.
Texts take_incomplete(std::vector<Files>& samples, const Pattern& pattern) {
  std::map<Texts, Index> counts;
  for (const Files& sample : samples) ++counts[sample.channels];
  const Texts usual = std::ranges::max_element(counts, {}, [](const auto& count) {
                        return std::pair(count.second, count.first.size());
                      })->first;
  Texts problems;
  std::erase_if(samples, [&](const Files& sample) {
    if (sample.channels == usual) return false;
    problems.push_back(fmt::format("{}{} is of a sample with the channels {}, but others have {}",
                                   pattern.root(), sample.names.front(), some_of(sample.channels),
                                   some_of(usual)));
    return true;
  });
  return problems;
}

std::string split_of(const Files& sample, const Pattern& pattern) {
  if (!pattern.has("split")) return "root";
  const std::string word = sample.value("split");
  const std::string split = word == "Tr"   ? "train"
                            : word == "Ts" ? "test"
                                           : split_in_name(word).first;
  if (split != "root") return split;
  refuse("{}{} has the {{split}} '{}', which is none of train, val and test", pattern.root(),
         sample.names.front(), word);
}

Collection collection_of(std::vector<Files>& samples, const Pattern& pattern) {
  const auto rank_of = [&](const Files& sample) {
    return std::string_view("train val test").find(split_of(sample, pattern));
  };
  std::ranges::stable_sort(samples, {}, rank_of);
  Collection all{.origin = pattern.text(), .root = pattern.root()};
  for (const Files& sample : samples) {
    const std::string& name = sample.names.front();
    all.names.push_back(name);
    all.more_names.insert(all.more_names.end(), sample.names.begin() + 1, sample.names.end());
    all.splits.push_back(split_of(sample, pattern));
    all.labels.push_back(sample.value("class"));
    if (pattern.has("group")) all.groups.push_back(sample.value("group"));
    if (pattern.has("channel") && pattern.has("id"))
      all.titles.push_back(name.substr(0, name.rfind('/') + 1) + sample.value("id"));
  }
  return all;
}

/// Returns what it has to say of those that are alone, whose masks stay empty.
Texts add_masks(Collection& all, const std::vector<Files>& images, const Pattern& of_images,
                const std::vector<Files>& masks, const Pattern& of_masks, bool has_spares) {
  const auto key_of = [&](Pattern::Values values) {
    std::erase_if(values, [&](const auto& value) {
      return !of_images.has(value.first) || !of_masks.has(value.first);
    });
    return values;
  };
  std::map<Pattern::Values, const Files*> by_key;
  for (const Files& mask : masks) {
    const auto [twin, is_new] = by_key.emplace(key_of(mask.values), &mask);
    if (!is_new)
      refuse(
          "{0}{1} and {0}{2} are masks of the same image; give both patterns the placeholders that "
          "tell them apart",
          of_masks.root(), twin->second->names.front(), mask.names.front());
  }

  std::map<const Files*, Index> owners;
  for (Index i = 0; i < all.size(); ++i) {
    const auto found = by_key.find(key_of(images[i].values));
    const Files* mask = found == by_key.end() ? nullptr : found->second;
    if (mask != nullptr && !owners.emplace(mask, i).second)
      refuse("{} and {} would have the same mask; if they are channels, say so with {{channel}}",
             all.path(owners.at(mask)), all.path(i));
    for (std::size_t c = 0; c < masks.front().names.size(); ++c)
      (c == 0 ? all.masks : all.more_masks)
          .push_back(mask != nullptr ? of_masks.root() + mask->names[c] : "");
  }
  all.labels.clear();
  Texts alone;
  for (const Files& mask : masks) {
    if (!has_spares && !owners.contains(&mask))
      alone.push_back(of_masks.root() + mask.names.front() + " has no image");
  }
  return alone;
}

bool has_numbered_channels(const std::string& folder) {
  const auto is_numbered = [](const std::string& name) {
    const std::string stem = without_ending(name);
    return stem.size() > 5 && stem.find_last_not_of("0123456789") == stem.size() - 5 &&
           stem[stem.size() - 5] == '_';
  };
  Texts names = is_folder(folder) ? visible_names(folder) : Texts();
  std::erase_if(names, std::not_fn(has_picture_ending));
  const auto is_first = [](const std::string& name) {
    return without_ending(name).ends_with("_0000");
  };
  return std::ranges::all_of(names, is_numbered) && std::ranges::any_of(names, is_first);
}

}  // namespace

Collection collection_by_pattern(const std::string& images, const ReadOptions& options) {
  const Pattern of_images(images);
  const std::optional<Pattern> of_masks =
      options.masks.empty() ? std::nullopt : std::optional(Pattern(options.masks));
  if (of_masks && !(of_images.has("id") && of_masks->has("id")))
    refuse("both {} and {} need an {{id}}, which pairs them", images, options.masks);

  std::vector<Pattern::Match> files = of_images.matches(), mask_files;
  if (of_masks) mask_files = of_masks->matches();
  std::set<std::string> taken;
  for (const Pattern::Match& mask : mask_files)
    taken.insert(absolute_path(of_masks->root() + mask.name));
  std::erase_if(files, [&](const Pattern::Match& file) {
    return !taken.empty() && taken.contains(absolute_path(of_images.root() + file.name));
  });
  if (files.empty()) refuse("all the files that fit {} are masks", images);

  std::vector<Files> samples = samples_of(std::move(files), of_images);
  Texts problems = take_incomplete(samples, of_images);
  Collection all = collection_of(samples, of_images);
  if (of_masks) {
    std::vector<Files> masks = samples_of(std::move(mask_files), *of_masks);
    std::ranges::move(take_incomplete(masks, *of_masks), std::back_inserter(problems));
    std::ranges::move(add_masks(all, samples, of_images, masks, *of_masks, options.has_spare_masks),
                      std::back_inserter(problems));
  }
  leave_out_unpaired(all, std::move(problems), options.skips_bad,
                     "some files do not fit the patterns' samples");
  return all;
}

std::optional<Collection> collection_of_nnunet(const std::string& folder,
                                               const ReadOptions& options) {
  constexpr const char* kChannels = "{id}_{channel}.*";
  const std::string own = file_name(absolute_path(folder));
  if ((own == "imagesTr" || own == "imagesTs") && has_numbered_channels(folder))
    return collection_by_pattern(path_in(folder, kChannels), options);
  if (!has_numbered_channels(path_in(folder, "imagesTr"))) return std::nullopt;

  ReadOptions with_masks = options;
  if (options.masks.empty() && is_folder(path_in(folder, "labelsTr")))
    with_masks.masks = path_in(folder, "labelsTr");
  Collection all =
      collection_by_pattern(path_in(path_in(folder, "imagesTr"), kChannels), with_masks);
  all.origin = folder;
  if (const std::string facts = path_in(folder, "dataset.json"); exists(facts))
    all.unlabelled =
        Json::parse_foreign(read_file(facts, 1 << 24), facts).at("labels").at("ignore").number();
  return all;
}

}  // namespace covey
