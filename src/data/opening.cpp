#include "data/opening.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/collections/picture_arrays.hpp"
#include "data/collections/picture_folder.hpp"
#include "data/label_file.hpp"
#include "data/listing.hpp"
#include "data/name_lists.hpp"
#include "data/pictures/picture.hpp"
#include "data/shards/shards.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

/// The archives give one set in several forms side by side, and the first of these is taken.
constexpr std::array<std::string_view, 5> kSeriesEndings{".ts", ".tsv", ".txt", ".csv", ""};

/// Such as NAME_TRAIN.tsv and NAME_TEST.tsv.
std::vector<StoredArray> series_in(const std::string& folder) {
  std::vector<StoredArray> arrays;
  std::map<std::string, std::string> taken;  // each split's file
  for (const std::string_view ending : kSeriesEndings) {
    for (const std::string& name : visible_names(folder)) {
      const std::string stem = without_ending(name), split = split_in_name(stem).first;
      const std::string path = path_in(folder, name);
      if (split == "root" || lowercase(name.substr(stem.size())) != ending || is_folder(path))
        continue;
      const auto [known, is_new] = taken.emplace(split, stem);
      if (known->second != stem) {
        refuse(
            "in {}, both {} and {} could be the split {}; give one file as --data, and one as "
            "--val",
            folder, known->second, stem, split);
      }
      if (is_new) std::ranges::move(open_series(path, split + '/'), std::back_inserter(arrays));
    }
  }
  return arrays;
}

std::vector<StoredArray> plain_arrays(const std::string& path) {
  if (!is_folder(path) && is_picture(path)) {
    refuse("{} is one image; give a folder of them, or of a folder for each class", path);
  }
  std::vector<StoredArray> arrays = open_arrays(path);
  if (arrays.empty() && is_folder(path)) arrays = series_in(path);
  if (arrays.empty() && is_folder(path)) {
    refuse(
        "the folder {} has no image files, no HDF5, NetCDF, NumPy, IDX or CIFAR files, and no "
        "series",
        path);
  }
  return arrays;
}

OpenData open_files(const Group& group, const std::string& path, const ReadOptions& options,
                    const ModelClues& model) {
  if (!options.arrays.empty()) return {options.arrays, options};
  std::optional<Collection> pictures;
  Paths shards;
  group.on_chief([&] {
    pictures = collection_at(path, options);
    if (!pictures && is_folder(path) && !has_images(open_arrays(path), options)) {
      shards = shards_in(path, options);
    }
  });
  if (group.broadcast_value(pictures.has_value())) {
    return open_pictures(group, pictures.value_or(Collection{}), options, model);
  }
  group.broadcast(shards);
  OpenData data = shards.empty() ? OpenData{.options = options}
                                 : open_shards(group, path, shards, options, model);
  group.agree([&] {
    if (shards.empty()) data.arrays = plain_arrays(path);
    add_label_file(data.arrays, data.options);
  });
  return data;
}

}  // namespace

// The files are found by the first of the arrays that are to be channels.
OpenData open_data(const Group& group, const std::string& path, const ReadOptions& options,
                   const ModelClues& model) {
  ReadOptions first = options;
  const auto cut = [](std::string& list) { list = list.substr(0, list.find(',')); };
  for (std::string* list : {&first.images, &first.as_trained.images, &first.as_trained.labels})
    cut(*list);
  if (target_files_in(options.labels).empty()) cut(first.labels);
  OpenData data = open_files(group, path, first, model);
  if (first.labels != options.labels) data.options.labels = options.labels;
  if (first.as_trained.labels != options.as_trained.labels)
    data.options.as_trained.labels = options.as_trained.labels;
  if (first.images == options.images && first.as_trained.images == options.as_trained.images)
    return data;
  data.options.images = options.images;
  data.options.as_trained = options.as_trained;
  return data;
}

}  // namespace covey
