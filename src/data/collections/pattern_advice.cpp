#include "data/collections/pattern_advice.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include <span>
#include <utility>
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

constexpr const char* kSeparators = "_- .";

bool is_mask_word(const std::string& word) {
  constexpr std::array kWords{"mask",       "masks",        "label",         "labels",
                              "seg",        "segmentation", "segmentations", "gt",
                              "annotation", "annotations"};
  return std::ranges::count(kWords, lowercase(word)) > 0;
}

std::string stem_of(const std::string& path) { return without_ending(file_name(path)); }

/// A name without its last or first word, and that word.
struct Shortened {
  std::string rest, word;
};

/// The first is the name itself.
std::vector<Shortened> shortenings_of(const std::string& path) {
  const std::string stem = stem_of(path);
  const std::size_t last = stem.find_last_of(kSeparators), first = stem.find_first_of(kSeparators);
  if (last == std::string::npos) return {{stem}};
  return {{stem},
          {stem.substr(0, last), stem.substr(last + 1)},
          {stem.substr(first + 1), stem.substr(0, first)}};
}

Paths folders_of(const std::string& path) {
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  return {parent.begin(), parent.end()};
}

/// Images by what their masks may be called.
class Partners {
 public:
  struct Pair {
    std::string image, mask, id;
    std::string channel;  ///< the image's own word, if it is one of several with that id
  };

  explicit Partners(const Paths& images) {
    for (const std::string& path : images) {
      for (const auto& [rest, word] : shortenings_of(path)) by_id_[rest].push_back({path, word});
    }
  }

  std::optional<Pair> of(const std::string& mask) const {
    constexpr std::size_t kMostLookedAt = 64;
    for (const auto& [id, word] : shortenings_of(mask)) {
      if (!by_id_.contains(id) || !(word.empty() || is_mask_word(word))) continue;
      const auto some =
          std::span(by_id_.at(id)).first(std::min(kMostLookedAt, by_id_.at(id).size()));
      const auto likeness = [&](const Shortened& image) {
        return std::pair(std::ranges::mismatch(image.rest, mask).in1 - image.rest.begin(),
                         image.word.empty());
      };
      const Shortened image = std::ranges::max(some, {}, likeness);
      const auto is_beside = [&](const Shortened& other) {
        return folders_of(other.rest) == folders_of(image.rest);
      };
      return Pair{image.rest, mask, id,
                  std::ranges::count_if(some, is_beside) > 1 ? image.word : ""};
    }
    return std::nullopt;
  }

 private:
  std::map<std::string, std::vector<Shortened>> by_id_;  ///< each with its whole path
};

/// The folders that differ among all the files of its kind become placeholders.
std::string pattern_of(const std::string& path, const Paths& all, const std::string& id,
                       const std::string& channel) {
  Paths folders = folders_of(path);
  std::set<std::size_t> levels;
  for (const std::string& other : all) {
    const Paths its = folders_of(other);
    for (std::size_t level = 0; its.size() == folders.size() && level < its.size(); ++level) {
      if (its[level] != folders[level]) levels.insert(level);
    }
  }
  for (bool has_class = false; const std::size_t level : levels) {
    std::string& folder = folders[level];
    folder = folder == id                     ? "{id}"
             : !split_called(folder).empty()  ? "{split}"
             : std::exchange(has_class, true) ? "{group}"
                                              : "{class}";
  }

  const std::string whole = file_name(path), stem = stem_of(path);
  const bool is_first = stem.starts_with(id);
  std::string rest = is_first ? stem.substr(id.size()) : stem.substr(0, stem.size() - id.size());
  if (!channel.empty()) rest.replace(rest.find(channel), channel.size(), "{channel}");
  std::filesystem::path pattern;
  for (const std::string& folder : folders) pattern /= folder;
  return pattern / ((is_first ? "{id}" + rest : rest + "{id}") + whole.substr(stem.size()));
}

bool is_called_a_mask(const std::string& name) {
  return std::ranges::any_of(folders_of(name), is_mask_word) ||
         std::ranges::any_of(shortenings_of(name), is_mask_word, &Shortened::word);
}

}  // namespace

std::string Patterns::advice() const {
  return fmt::format(
      "Patterns say which files go together, as the SOURCE of covey pack or as --data:\n  {} "
      "--masks {}",
      shell_word(images), shell_word(masks));
}

std::optional<Patterns> patterns_for(const Paths& images, const Paths& masks) {
  const Partners partners(images);
  for (const std::string& mask : masks) {
    if (const auto pair = partners.of(mask))
      return Patterns{pattern_of(pair->image, images, pair->id, pair->channel),
                      pattern_of(mask, masks, pair->id, "")};
  }
  return std::nullopt;
}

void refuse_masks_among(const Collection& samples) {
  constexpr std::size_t kMostFilesForAMask = 8;
  Paths images, masks;
  for (Index i = 0; i < samples.size(); ++i)
    (is_called_a_mask(samples.names[i]) ? masks : images).push_back(samples.path(i));
  if (masks.empty()) return;
  const Partners partners(images);
  std::erase_if(masks, [&](const std::string& mask) { return !partners.of(mask); });
  if (masks.size() * kMostFilesForAMask < samples.names.size()) return;

  Paths all;
  for (Index i = 0; i < samples.size(); ++i) all.push_back(samples.path(i));
  const std::string& first = images.front();
  refuse(
      "{} could be a sample, or the mask of {}. {}\nIf all the files are samples, give only "
      "this:\n  {}",
      masks.front(), partners.of(masks.front())->image, patterns_for(images, masks)->advice(),
      shell_word(pattern_of(first, all, stem_of(first), "")));
}

}  // namespace covey
