#include "data/packing/packed_file.hpp"

#include <cerrno>

#include "base/files.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/uneven.hpp"
#include "hdf5/outline.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

constexpr std::string_view kKind = "packed";

/// Numerals become numbers again, and labels that have names count from 0.
Labels in_canonical_form(Labels labels) {
  const auto numbers = labels.spelled_numbers();
  for (Index i = 0; !labels.class_names.empty() && i < std::ssize(labels.values); ++i) {
    const Index place = labels.place_of(i);
    labels.values[i] = numbers ? (*numbers)[place] : place;
  }
  if (numbers) labels.class_names.clear();
  return labels;
}

/// They go to the root, unless it has others already.
void write_class_names(HighFive::File& file, const HighFive::Group& group,
                       const std::vector<std::string>& names) {
  if (names.empty()) return;
  if (!file.exist("class_names")) {
    write_strings(file.getGroup("/"), "class_names", names);
  } else if (read_strings(file.getDataSet("class_names")) != names) {
    write_strings(group, "class_names", names);
  }
}

/// How many values it has for each pixel, if its samples differ in size.
Index width_of(const PackedArray& array) {
  return array.sample.size() / array.sizes->largest().size();
}

Index values_in(const PackedArray& array, Index count) {
  return array.sizes ? array.sizes->start(count) * width_of(array) : count * array.sample.size();
}

void write_shapes(HighFive::Group& group, const PackedArray& array) {
  std::vector<Index> all;
  for (Index row = 0; row < array.sizes->count(); ++row) {
    const Shape sides = (*array.sizes)[row];
    all.insert(all.end(), sides.begin(), sides.end());
    if (array.sample.rank() > sides.rank()) all.push_back(width_of(array));
  }
  write_integers(group, array.name + kShapesEnding, all, array.sample.rank());
}

/// Returns where its values go.
std::size_t add_array(HighFive::Group& group, const PackedArray& array, Index count) {
  std::vector<std::size_t> dims{
      static_cast<std::size_t>(array.sizes ? values_in(array, count) : count)};
  array.sizes ? write_shapes(group, array)
              : void(dims.insert(dims.end(), array.sample.begin(), array.sample.end()));
  return set_aside(group, array.name, dims, with_pixel_type(array.type, []<class T>(T) {
                     return HighFive::DataType(HighFive::create_datatype<T>());
                   }));
}

void write_groups(HighFive::Group& group, const std::vector<std::string>& groups,
                  const std::string& column) {
  write_strings(group, kGroupsName, groups);
  const bool is_free = role_of(column) == Role::unknown && split_in_name(column).first == "root" &&
                       column.find_first_of("/.") == std::string::npos && !column.empty() &&
                       !is_of_whole_file(column) && !group.exist(column);
  if (is_free) group.createHardLink(column, group.getDataSet(kGroupsName));
}

std::vector<std::size_t> write_split(HighFive::File& file, const PackedSplit& split,
                                     const std::string& group_column) {
  HighFive::Group group = split.name == "root" ? file.getGroup("/") : make_group(file, split.name);
  if (split.labels) {
    const Labels labels = in_canonical_form(*split.labels);
    write_integers(group, "labels", labels.values);
    write_class_names(file, group, labels.class_names);
  }
  write_class_names(file, group, split.target_names);
  if (!split.files.empty()) write_strings(group, "files", split.files);
  if (!split.groups.empty()) write_groups(group, split.groups, group_column);
  std::vector<std::size_t> offsets;
  offsets.reserve(split.arrays.size());
  for (const PackedArray& array : split.arrays)
    offsets.push_back(add_array(group, array, split.count));
  return offsets;
}

/// No less than the file will take.
double bytes_needed(const PackedOutline& outline) {
  const auto padded = [](const std::vector<std::string>& texts) {
    return texts.empty() ? 0
                         : texts.size() * std::ranges::max(texts, {}, &std::string::size).size();
  };
  std::size_t bytes = 1 << 16;
  for (const PackedSplit& split : outline.splits) {
    bytes += split.count * sizeof(Index) + padded(split.files) + padded(split.groups) +
             padded(split.labels ? split.labels->class_names : split.target_names);
    for (const PackedArray& array : split.arrays)
      bytes += values_in(array, split.count) * size_of(array.type) +
               (array.sizes ? split.count * sizeof(Shape) : 0);
  }
  return static_cast<double>(bytes);
}

void write_facts(HighFive::File& file, const PackedOutline& outline) {
  const HighFive::Group root = file.getGroup("/");
  file.createAttribute(kPackedVersionName, kPackedVersion);
  if (outline.resize)
    write_strings(root, kResizeName, {std::string(name_of(*outline.resize, kResizeNames))});
  if (outline.padding) write_integers(root, kPaddingName, {*outline.padding});
  if (!outline.space.is_turned) return;
  const Spacing& spacing = outline.space.spacing;
  write_doubles(root, kSpacingName, {spacing.size()}, {spacing.begin(), spacing.end()});
  write_integers(root, kChangedScansName, {outline.changed_scans});
}

}  // namespace

PackedFile::PackedFile(std::string path, const PackedOutline& outline)
    : file_(std::move(path), bytes_needed(outline)) {
  write_outline(file_, [&](HighFive::File& file) {
    write_facts(file, outline);
    for (const PackedSplit& split : outline.splits)
      next_.push_back(write_split(file, split, outline.group_column));
  });
}

void PackedFile::append(std::size_t split, std::size_t array, std::span<const std::byte> values) {
  file_.write(next_[split][array], values);
  next_[split][array] += values.size();
}

void PackedFile::commit() { file_.commit(kKind); }

bool is_packed_file(const std::string& path) { return is_sealed(path, kKind); }

}  // namespace covey
