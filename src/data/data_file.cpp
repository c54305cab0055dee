#include "data/data_file.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/node_memory.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

/// By file, split and the size that they decode to; nothing unless there are KeptImages.
std::optional<std::map<std::tuple<std::string, std::string, std::size_t>, Mapping>> kept_images;

double usual_divisor(Type type) { return type == Type::u8 ? 255 : type == Type::u16 ? 65535 : 1; }

void check_fits_memory(const StoredImages& stored, const std::string& origin) {
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  const auto needed = static_cast<double>(stored.bytes());
  if (stored.offset || needed < memory) return;
  refuse(
      "{} unpacks to {}, but this node has {}; store the images in HDF5 without chunks or "
      "compression, and they are mapped instead",
      origin, bytes_text(needed), bytes_text(memory));
}

}  // namespace

KeptImages::KeptImages() { kept_images.emplace(); }

KeptImages::~KeptImages() { kept_images.reset(); }

DataFile::DataFile(Group group, std::string path, std::optional<double> pixel_scale)
    : group_(std::move(group)), path_(std::move(path)), pixel_scale_(pixel_scale) {
  group_.agree([&] {
    source_ = is_folder(path_) ? open_idx_source(path_) : open_hdf5_source(path_);
    splits_ = source_->splits();
  });
}

DataFile::~DataFile() = default;

std::optional<std::string> DataFile::find(const std::vector<std::string>& preferred) const {
  const auto found = std::ranges::find_first_of(preferred, splits_);
  return found == preferred.end() ? std::nullopt : std::optional(*found);
}

std::string DataFile::require(const std::vector<std::string>& preferred) const {
  if (auto split = find(preferred)) return *split;
  throw AgreedError(Status::usage, fmt::format("{} has no split '{}', only: {}", path_,
                                               preferred.front(), fmt::join(splits_, ", ")));
}

Shape DataFile::shape(const std::string& split) const {
  Shape result;
  group_.agree([&] { result = source_->images(split, true).shape; });
  return result;
}

std::optional<Labels> DataFile::labels(const std::string& split) const {
  std::optional<Labels> result;
  group_.agree([&] { result = source_->labels(split); });
  return result;
}

Labels DataFile::required_labels(const std::string& split) const {
  if (auto found = labels(split)) return std::move(*found);
  throw AgreedError(Status::usage, split_name(path_, split) + " has images but no labels");
}

Dataset DataFile::load(const std::string& split, const Classes* classes) const {
  const std::string origin = split_name(path_, split);
  Dataset data{.name = split};
  const Labels known = classes != nullptr ? required_labels(split) : Labels{};
  StoredImages stored;
  group_.agree([&] {
    stored = source_->images(split, pixel_scale_.has_value());
    check_fits_memory(stored, origin);
    if (classes == nullptr) return;
    if (std::ssize(known.values) != stored.count) {
      refuse("{} has {} images but {} labels", origin, stored.count, known.values.size());
    }
    data.labels = classes->indices_of(known);
  });

  data.images = {stored.count, stored.shape, stored.type,
                 pixel_scale_.value_or(usual_divisor(stored.type))};
  Mapping& memory = data.images.memory;
  const std::tuple key(absolute_path(path_), split, stored.bytes());
  if (kept_images && group_.max(kept_images->contains(key) ? 0 : 1) == 0) {
    memory = kept_images->at(key);
    return data;
  }
  const Group node = group_.node();
  memory = share_on_node(group_, node, stored.offset ? 0 : stored.bytes());
  group_.agree([&] {
    if (stored.offset) {
      memory = Mapping::of_file(path_, *stored.offset, stored.bytes());
    } else if (node.is_chief()) {
      stored.read(memory.bytes());
    }
  });
  if (kept_images && !stored.offset) kept_images->insert_or_assign(key, memory);
  return data;
}

}  // namespace covey
