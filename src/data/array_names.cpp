#include "data/array_names.hpp"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

using Words = std::vector<std::string>;

const Words kImageWords{"images", "image", "imgs",   "img",      "x",
                        "data",   "input", "inputs", "features", "pixels"};
const Words kLabelWords{"labels", "label", "lbls", "y", "targets", "target"};
const Words kMaskWords{"masks", "mask", "labels_0"};
const Words kClassNameWords{"class_names", "classnames"};

/// A name taken apart: "mnist/TrainX" has the split "train" and the stem "mnist_x".
struct Name {
  std::string split = "root";
  std::string stem;

  explicit Name(const std::string& text) {
    std::string spaced = lowercase(text);
    std::ranges::replace_if(
        spaced, [](unsigned char c) { return std::ispunct(c) || c == ' '; }, ',');
    for (const std::string& word : split_list(spaced)) add(word);
  }

 private:
  void add(const std::string& word) {
    if (word == "set" || take_split(word)) return;
    stem += (stem.empty() ? "" : "_") + without_split(word);
  }

  bool take_split(const std::string& word) {
    const std::string called = split_called(word);
    if (!called.empty()) split = called;
    return !called.empty();
  }

  /// Parts "xtrain" and "testlabels".
  std::string without_split(const std::string& word) {
    for (const Words* words : {&kImageWords, &kLabelWords}) {
      for (const std::string& role : *words) {
        if (word.starts_with(role) && take_split(word.substr(role.size()))) return role;
        if (word.ends_with(role) && take_split(word.substr(0, word.size() - role.size())))
          return role;
      }
    }
    return word;
  }
};

/// An array whose stem ends in a word that was looked for.
struct Match {
  const StoredArray* array;
  std::string split;
  std::string prefix;  ///< the rest of its stem, such as "mnist_"

  auto depth() const { return std::ranges::count(prefix, '_'); }
  /// Whether it lies where the images do, or further up.
  bool goes_with(const Match& images) const { return images.prefix.starts_with(prefix); }
};
using Matches = std::vector<Match>;

Matches matching(const std::vector<StoredArray>& arrays, const Words& words) {
  Matches matches;
  for (const StoredArray& array : arrays) {
    const Name name(array.name);
    for (const std::string& word : words) {
      if (!('_' + name.stem).ends_with('_' + word)) continue;
      matches.push_back({&array, name.split, name.stem.substr(0, name.stem.size() - word.size())});
    }
  }
  return matches;
}

/// "pics" stands for train/pics and pics_test too, but "pics_test" only for itself.
Matches matching(const std::vector<StoredArray>& arrays, const std::string& given) {
  const Name name(given);
  Matches matches = matching(arrays, Words{name.stem});
  if (name.split != "root") {
    std::erase_if(matches, [&](const Match& match) { return match.split != name.split; });
  }
  return matches;
}

/// Keeps those that score least.
template <class Score>
void keep_best(Matches& matches, const Score& score) {
  if (matches.empty()) return;
  const auto best = score(*std::ranges::min_element(matches, {}, score));
  std::erase_if(matches, [&](const Match& match) { return score(match) != best; });
}

Matches of_split(Matches matches, const std::string& split) {
  std::erase_if(matches, [&](const Match& match) { return match.split != split; });
  return matches;
}

Matches image_matches(const std::vector<StoredArray>& arrays, const ReadOptions& options) {
  const bool is_given = !options.images.empty();
  Matches matches = is_given ? matching(arrays, options.images) : matching(arrays, kImageWords);
  const auto is_canonical = [](const Match& m) {
    return m.array->name == canonical(m.split, "images");
  };
  // Beside `images`, an `x` is more likely a coordinate, as is a mere list of numbers anywhere.
  if (!is_given && std::ranges::any_of(matches, is_canonical)) {
    matches = matching(arrays, Words{"images"});
  } else if (!is_given) {
    std::erase_if(matches, [](const Match& m) {
      return m.array->dims.size() < 2 && m.array->element.kind != Element::Kind::other;
    });
  }
  if (!is_given && matches.empty() && arrays.size() == 1 && arrays[0].dims.size() > 1) {
    matches = matching(arrays, arrays[0].name);
  }
  keep_best(matches, [](const Match& match) { return match.depth(); });
  // However much of a name was given, all but its last word says where the images lie.
  for (Match& match : matches) {
    const std::string stem = Name(match.array->name).stem;
    match.prefix = stem.substr(0, stem.rfind('_') + 1);
  }
  return matches;
}

/// `--images images_small` goes with `labels_small`, if there are such, rather than with `labels`.
Matches label_matches(const std::vector<StoredArray>& arrays, const ReadOptions& options) {
  const std::string given = '_' + Name(options.images).stem;
  for (const std::string& image_word : kImageWords) {
    const std::size_t at = given.rfind('_' + image_word + '_');
    if (at == std::string::npos) continue;
    Words twins = kLabelWords;
    for (std::string& word : twins) word += given.substr(at + 1 + image_word.size());
    if (Matches matches = matching(arrays, twins); !matches.empty()) return matches;
  }
  Matches labels = matching(arrays, kLabelWords);
  std::erase_if(labels, [](const Match& match) { return match.array->is_coordinate; });
  return labels.empty() ? matching(arrays, kMaskWords) : labels;
}

/// With the names that a model was trained with, or else its own, where the file has such arrays.
ReadOptions with_trained_names(const std::vector<StoredArray>& arrays, ReadOptions options) {
  const auto adopt = [&](std::string& given, const std::string& trained) {
    if (given.empty() && !trained.empty() && !matching(arrays, trained).empty()) given = trained;
  };
  adopt(options.images, options.as_trained.images);
  adopt(options.labels, options.as_trained.labels);
  adopt(options.images, options.ports.input);
  adopt(options.labels, options.ports.output);
  if (options.images.empty() && options.ports.has_more_inputs) options.images = options.ports.input;
  return options;
}

/// Usual labels need not be those that a model has learnt under a name of their own. Whoever packs
/// a file has chosen them, though.
void require_trained_labels(const std::string& path, const SplitArrays& split,
                            const ReadOptions& options) {
  const std::string& trained = options.as_trained.labels;
  if (trained.empty() || !options.labels.empty() || split.labels == nullptr) return;
  const std::string stem = Name(trained).stem;
  const bool is_usual = stem.find('_') == std::string::npos && role_of(stem) == Role::targets;
  if (is_usual || !split.images->layout.empty()) return;
  refuse(
      "the model was trained on the labels '{}', which {} lacks; if its '{}' are the same, give "
      "--labels {}",
      trained, path, split.labels->name, shell_word(Name(split.labels->name).stem));
}

class Finder {
 public:
  Finder(const std::string& path, const std::vector<StoredArray>& arrays,
         const ReadOptions& options)
      : path_(path),
        arrays_(arrays),
        options_(options),
        images_(image_matches(arrays, options)),
        usual_labels_(label_matches(arrays, options)),
        labels_(options.labels.empty() ? usual_labels_ : matching(arrays, options.labels)) {
    if (images_.empty()) missing("images", options.images);
    if (labels_.empty() && !options.labels.empty()) missing("labels", options.labels);
  }

  std::optional<SplitArrays> find(const std::string& split) const {
    const auto images = only(of_split(images_, split), "images", options_.images);
    if (!images) return std::nullopt;
    SplitArrays found{split, images->array};
    if (const auto labels = labels_of(*images)) {
      found.labels = labels->array;
      found.class_names = class_names_of(*labels, *images);
    }
    found.groups = groups_of(*images, found.labels);
    if (found.is_canonical() || exactly(canonical(split, "images")) == nullptr)
      found.files = exactly(canonical(split, "files"));
    if (!found.images->layout.empty()) {
      found.padding = exactly(kPaddingName);
      found.resize = exactly(kResizeName);
      found.spacing = exactly(kSpacingName);
      found.changed_scans = exactly(kChangedScansName);
    }
    // One array that is asked for by name serves any purpose, whichever split it belongs to.
    if (Name(options_.images).split != "root") found.name = "root";
    return found;
  }

 private:
  const StoredArray* exactly(const std::string& name) const {
    const auto found = std::ranges::find(arrays_, name, &StoredArray::name);
    return found == arrays_.end() ? nullptr : &*found;
  }

  /// Those that lie where the images do, or else nearest above them.
  static Matches beside(Matches matches, const Match& images) {
    std::erase_if(matches, [&](const Match& match) { return !match.goes_with(images); });
    keep_best(matches, [](const Match& match) { return -match.depth(); });
    return matches;
  }

  std::optional<Match> labels_of(const Match& images) const {
    Matches matches = of_split(labels_, images.split);
    if (options_.labels.empty() && options_.ports.has_more_outputs) return std::nullopt;
    if (options_.labels.empty()) return only(beside(matches, images), "labels", "");
    if (matches.empty() && images_.size() == 1 && labels_.size() == 1) return labels_.front();
    keep_best(matches, [&](const Match& m) {
      const bool is_near = m.goes_with(images);
      return std::tuple(m.array->name != options_.labels, !is_near,
                        is_near ? -m.depth() : m.depth());
    });
    return only(matches, "labels", options_.labels);
  }

  /// Those without a split in their name may be the training data's.
  const StoredArray* groups_of(const Match& images, const StoredArray* labels) const {
    Matches matches = matching(arrays_, Words{kGroupsName});
    std::erase_if(matches, [&](const Match& m) {
      const bool may_be_trains = m.split == "root" && images.split == "train";
      return (m.split != images.split && !may_be_trains) || m.array == labels;
    });
    matches = beside(matches, images);
    keep_best(matches, [](const Match& m) { return m.split == "root"; });
    return matches.empty() ? nullptr : matches.front().array;
  }

  /// `coarse_class_names` go with `coarse_labels` or `coarse`. Plain `class_names` go with any
  /// labels, unless those were chosen over the usual ones, or are for one of several outputs.
  const StoredArray* class_names_of(const Match& labels, const Match& images) const {
    const auto is_chosen = [&](const Match& match) { return match.array == labels.array; };
    const Matches usual = beside(of_split(usual_labels_, labels.split), images);
    const bool are_usual = (usual.empty() && !options_.ports.has_more_outputs) ||
                           std::ranges::any_of(usual, is_chosen);
    const auto own = std::ranges::find_if(usual_labels_, is_chosen);

    Matches matches = matching(arrays_, kClassNameWords);
    std::erase_if(matches, [&](const Match& m) {
      const bool is_theirs =
          m.prefix == Name(labels.array->name).stem + '_' ||
          (!m.prefix.empty() && own != usual_labels_.end() && m.prefix == own->prefix);
      return (m.split != labels.split && m.split != "root") ||
             !(is_theirs || (m.goes_with(images) && are_usual));
    });
    keep_best(matches, [](const Match& m) { return std::pair(-m.depth(), m.split == "root"); });
    return matches.empty() ? nullptr : matches.front().array;
  }

  /// Among several, only an exact name decides.
  std::optional<Match> only(Matches matches, const std::string& part,
                            const std::string& given) const {
    keep_best(matches, [&](const Match& m) {
      return m.array->name != given &&
             m.array->name != canonical(m.split, given.empty() ? part : given);
    });
    if (matches.size() > 1) {
      refuse("in {}, both '{}' and '{}' could be the {}; choose with --{}", path_,
             matches[0].array->name, matches[1].array->name, part, part);
    }
    return matches.empty() ? std::nullopt : std::optional(matches.front());
  }

  [[noreturn]] void missing(std::string_view part, const std::string& given) const {
    if (!given.empty()) {
      refuse("{} has no array '{}' for --{}. It holds:{}", path_, given, part, inventory(arrays_));
    }
    refuse(
        "cannot tell which array of {} is the images; say so with --images and --labels. It "
        "holds:{}",
        path_, inventory(arrays_));
  }

  const std::string& path_;
  const std::vector<StoredArray>& arrays_;
  const ReadOptions& options_;
  Matches images_, usual_labels_, labels_;
};

}  // namespace

std::string canonical(const std::string& split, const std::string& word) {
  return split == "root" ? word : split + '/' + word;
}

bool SplitArrays::is_canonical() const { return images->name == canonical(name, "images"); }

std::vector<SplitArrays> find_splits(const std::string& path,
                                     const std::vector<StoredArray>& arrays,
                                     const ReadOptions& options) {
  const ReadOptions named = with_trained_names(arrays, options);
  const Finder finder(path, arrays, named);
  std::vector<SplitArrays> splits;
  for (const char* name : {"train", "val", "test", "root"}) {
    if (auto split = finder.find(name)) splits.push_back(std::move(*split));
  }
  for (const SplitArrays& split : splits) require_trained_labels(path, split, named);
  return splits;
}

const StoredArray& array_called(const std::string& path, const std::vector<StoredArray>& arrays,
                                const std::string& split, const std::string& option,
                                const std::string& name) {
  Matches matches = matching(arrays, name);
  keep_best(matches, [&](const Match& m) {
    return std::tuple(m.split != split, m.split != "root", m.array->name != name, m.depth());
  });
  if (matches.empty()) {
    refuse("{} has no array '{}' for --{}. It holds:{}", path, name, option, inventory(arrays));
  }
  return *matches.front().array;
}

const StoredArray* array_in_split(const std::vector<StoredArray>& arrays, const std::string& split,
                                  const std::string& name) {
  Matches matches = of_split(matching(arrays, name), split);
  keep_best(matches, [&](const Match& m) { return std::pair(m.array->name != name, m.depth()); });
  return matches.empty() ? nullptr : matches.front().array;
}

bool has_images(const std::vector<StoredArray>& arrays, const ReadOptions& options) {
  return !image_matches(arrays, with_trained_names(arrays, options)).empty();
}

bool has_match(const std::vector<StoredArray>& arrays, const std::string& name) {
  return !matching(arrays, name).empty();
}

bool has_array(const std::vector<StoredArray>& arrays, const std::string& name) {
  return std::ranges::count(arrays, name, &StoredArray::name) > 0;
}

Role role_of(const std::string& name) {
  const std::string stem = '_' + Name(name).stem;
  const auto ends_in = [&](const Words& words) {
    return std::ranges::any_of(words, [&](const auto& word) { return stem.ends_with('_' + word); });
  };
  if (ends_in(kClassNameWords)) return Role::class_names;
  if (ends_in(kLabelWords) || ends_in(kMaskWords)) return Role::targets;
  return ends_in(kImageWords) ? Role::inputs : Role::unknown;
}

std::pair<std::string, std::string> split_in_name(const std::string& name) {
  const Name parts(name);
  return {parts.split, parts.stem};
}

std::string split_called(std::string_view word) {
  const std::string lower = lowercase(word);
  if (lower == "train" || lower == "training") return "train";
  if (lower == "val" || lower == "valid" || lower == "validation" || lower == "dev") return "val";
  if (lower == "test" || lower == "testing" || lower == "t10k") return "test";
  return "";
}

std::string inventory(const std::vector<StoredArray>& arrays) {
  constexpr std::size_t kShown = 30;
  std::string text = arrays.empty() ? " no arrays" : "";
  for (const StoredArray& array : std::span(arrays).first(std::min(kShown, arrays.size()))) {
    text += fmt::format("\n  {}  {}", array.name,
                        array.read || array.read_texts ? array.form() : "unreadable");
  }
  return arrays.size() > kShown ? text + "\n  ..." : text;
}

}  // namespace covey
