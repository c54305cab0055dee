#include "data/shards/shards.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/label_file.hpp"
#include "data/listing.hpp"
#include "data/shards/joining.hpp"
#include "data/sharing.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

/// "train" for train/7.h5 and for train007.npz.
std::string split_of(std::string path) {
  std::ranges::replace_if(path, [](unsigned char c) { return std::isdigit(c) != 0; }, '_');
  return split_in_name(path).first;
}

/// Whether an array has the axes of one of the model's samples, rather than of many.
bool is_one_input(const StoredArray& array, const Shape& input) {
  const auto channels = static_cast<std::size_t>(input.channels());
  const auto axes = static_cast<int>(array.dims.size());
  return (axes + 1 == input.rank() && channels == 1) ||
         (axes == input.rank() &&
          (array.dims.front() == channels || array.dims.back() == channels));
}

/// Whether there is one target for each place along the first axis of the inputs.
bool has_list(const SplitArrays& file) {
  const std::vector<std::size_t>& dims = file.images->dims;
  return file.labels != nullptr && !dims.empty() && file.labels->dims == std::vector{dims.front()};
}

/// A file holds several samples if its inputs and its targets have a first axis in common, which
/// is not the height of an image with its mask.
bool holds_one_sample(const SplitArrays& file, const std::string& layout, const ModelClues& model) {
  const std::vector<std::size_t>& dims = file.images->dims;
  if (!layout.empty()) {
    const bool begins_with_channels =
        layout.starts_with("nc") && axis_count(layout) == layout.size();
    const bool has_flat_samples = has_list(file) && dims.size() < 4 && !begins_with_channels;
    return axis_count(layout) == dims.size() + 1 && !has_flat_samples;
  }
  if (file.labels == nullptr)
    return dims.size() < 2 || (model.input && is_one_input(*file.images, *model.input));
  std::vector<std::size_t> mask = file.labels->dims;
  if (mask.empty() || dims.size() < 2 || mask.front() != dims.front()) return true;
  if (mask.size() == 3 && mask.back() == 1) mask.pop_back();
  if (mask.size() == 2 && dims.size() < 4 && mask[1] == dims[1]) return true;
  return mask.size() == 3 && model.input && model.input->rank() == 4 &&
         is_one_input(*file.images, *model.input);
}

/// As with inputs of 4x32x32x32 and 4 targets.
bool may_begin_with_channels(const SplitArrays& file) {
  const std::vector<std::size_t>& dims = file.images->dims;
  if (!has_list(file) || dims.size() < 3 || dims.size() > 4) return false;
  return (dims.front() == 3 || dims.front() == 4) && dims.back() > 4;
}

bool are_single_samples(const std::string& first, const ModelClues& model, OpenData& data) {
  ReadOptions options = data.options;
  const std::vector<StoredArray> arrays = open_arrays(first);
  if (labels_file(options.labels) && !has_array(arrays, options.labels)) options.labels.clear();
  const SplitArrays found = find_splits(first, arrays, options).front();
  found.images->check();
  if (options.layout.empty() && may_begin_with_channels(found)) {
    data.warnings.push_back(options.accepted.confirmed(
        Risk::layout,
        fmt::format(
            "{0} is taken to hold {1} samples; if it is one with {1} channels, give --layout {2}",
            first, found.images->dims.front(), found.images->dims.size() == 3 ? "nchw" : "ncdhw")));
  }
  return holds_one_sample(found, options.layout, model);
}

/// Adds the arrays that the first of the files has, joined over all of them.
void join_split(const Group& group, const std::string& split, const Paths& paths, bool are_single,
                OpenData& data) {
  std::vector<Joining> joinings;
  group.agree([&] {
    for (const StoredArray& array : open_arrays(paths.front())) {
      joinings.emplace_back(
          array, are_single,
          has_images({array}, data.options) && role_of(array.name) != Role::targets);
    }
  });
  const auto inputs = std::ranges::find_if(joinings, &Joining::holds_inputs) - joinings.begin();
  const auto look = [&](Index shard) {
    const std::vector<StoredArray> arrays = open_arrays(paths[shard]);
    std::vector<Json> parts;
    parts.reserve(joinings.size());
    for (const Joining& joining : joinings) parts.push_back(joining.part_in(paths[shard], arrays));
    return Json::array(parts).text();
  };
  const auto take = [&](Index /*shard*/, std::string_view result, bool is_refusal) {
    if (is_refusal) refuse("{}", result);
    const Json parts = Json::parse(result);
    for (std::size_t i = 0; i < joinings.size(); ++i)
      joinings[i].add(parts.at(i), parts.at(inputs));
  };
  const Index count = std::ssize(paths);
  share_out(group, {count, 64, look, take, true,
                    [&](Index done) { data.options.progress("opening", done, count); }});
  const auto shared = std::make_shared<const Paths>(paths);
  for (Joining& joining : joinings) {
    data.arrays.push_back(
        named_array(canonical(split, joining.name()), [&] { return joining.joined(shared); }));
  }
}

}  // namespace

bool is_shard(const std::string& path) {
  return has_ending(
      path, std::array<std::string_view, 7>{".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".npz"});
}

Paths shards_in(const std::string& folder, const ReadOptions& options) {
  Paths files = files_within(folder, options.output);
  std::erase_if(files, std::not_fn(is_shard));
  std::ranges::sort(files, is_naturally_before);
  return files;
}

OpenData open_shards(const Group& group, const std::string& folder, const Paths& shards,
                     const ReadOptions& options, const ModelClues& model) {
  std::map<std::string, Paths> splits;
  for (const std::string& shard : shards) splits[split_of(shard)].push_back(path_in(folder, shard));
  OpenData data{.options = options};
  if (splits.size() > 1 && splits.contains("root")) {
    const Paths strays = splits.extract("root").mapped();
    data.warnings.push_back("left out, since no split is in their names: " + some_of(strays));
  }
  bool are_single = false;
  group.agree([&] {
    if (is_shard(options.output) && path_within(folder, options.output)) {
      refuse("--out {} would become one of the shards in {}", options.output, folder);
    }
    const Paths& first = splits.contains("train") ? splits.at("train") : splits.begin()->second;
    are_single = are_single_samples(first.front(), model, data);
  });
  for (const auto& [split, paths] : splits) {
    join_split(group, split, paths, are_single, data);
    const std::string files = canonical(split, "files");
    if (are_single && !has_array(data.arrays, files))
      data.arrays.push_back(array_of_texts(files, folder, paths));
  }
  return data;
}

}  // namespace covey
