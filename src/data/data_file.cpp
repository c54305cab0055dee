#include "data/data_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/node_memory.hpp"
#include "data/arrays/formats.hpp"
#include "data/source.hpp"
#include "data/stored_labels.hpp"

namespace covey {
namespace {

struct Pixels {
  Mapping memory;
  PixelReview review;
};

/// By all that decides their values; nothing unless there are KeptImages.
std::optional<std::map<std::string, Pixels>> kept_images;

std::string key_of(const StoredImages& stored) {
  // Behind a link, the file is the target's and the name is the link's, so the origin counts too.
  const StoredArray& array = stored.array();
  return fmt::format("{}\n{}\n{}\n{} {} {}", absolute_path(array.file), array.name, array.origin,
                     stored.layout().name, shape_text(stored.layout().shape()), stored.bytes());
}

Mapping map_or_decode(const Group& group, const StoredImages& stored) {
  const StoredArray& array = stored.array();
  Mapping memory;
  if (stored.can_be_mapped()) {
    group.agree([&] { memory = Mapping::of_file(array.file, *array.offset, stored.bytes()); });
    return memory;
  }
  group.agree([&] {
    check_fits_memory(stored.bytes() + stored.buffer_bytes(), array.origin,
                      "covey pack makes a file of it that is mapped instead");
  });
  const Group node = group.node();
  memory = share_on_node(group, node, stored.bytes());
  group.agree([&] {
    if (!node.is_chief()) return;
    std::byte* next = memory.bytes().data();
    stored.read([&](auto pixels) { next = std::ranges::copy(pixels, next).out; });
  });
  return memory;
}

/// Each rank looks at its share.
PixelReview review_of(const Group& group, const StoredImages& stored, const Mapping& memory,
                      std::string_view noun) {
  const Range share = Range{0, stored.count()}.part(group.rank(), group.size());
  const std::size_t bytes = stored.form().bytes();
  PixelReview mine;
  mine.add(memory.bytes().subspan(share.begin * bytes, share.size() * bytes), stored.form(),
           share.begin);
  const PixelReview all{
      group.max(mine.largest),
      -static_cast<Index>(group.max(-static_cast<double>(mine.first_not_finite)))};
  group.agree([&] { all.check(stored.array().origin, noun); });
  return all;
}

/// The noun is what a value is called.
Pixels pixels_of(const Group& group, const StoredImages& stored, std::string_view noun) {
  const std::string key = key_of(stored);
  if (kept_images && group.max(kept_images->contains(key) ? 0 : 1) == 0)
    return kept_images->at(key);
  const Mapping memory = map_or_decode(group, stored);
  Pixels pixels{memory, review_of(group, stored, memory, noun)};
  if (kept_images) kept_images->insert_or_assign(key, pixels);
  return pixels;
}

}  // namespace

KeptImages::KeptImages() { kept_images.emplace(); }

KeptImages::~KeptImages() { kept_images.reset(); }

DataFile::DataFile(Group group, std::string path, const ReadOptions& options,
                   const ModelClues& model)
    : group_(std::move(group)), path_(std::move(path)), options_(options) {
  group_.agree([&] {
    source_ = std::make_unique<Source>(
        path_, options.arrays.empty() ? open_arrays(path_) : options.arrays, options, model);
    splits_ = source_->splits();
  });
}

DataFile::DataFile(DataFile&&) noexcept = default;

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
  group_.agree([&] { result = source_->images(split).layout().shape(); });
  return result;
}

bool DataFile::has_targets(const std::string& split) const {
  return source_->target_array(split) != nullptr;
}

bool DataFile::has_plain_labels(const std::string& split) const {
  const StoredArray* array = source_->target_array(split);
  return array != nullptr && are_plain_labels(*array);
}

void DataFile::require_targets(const std::string& split) const {
  if (has_targets(split)) return;
  shape(split);  // damaged images are the graver fault
  throw AgreedError(Status::usage,
                    fmt::format("{} has images but no labels; --labels names them. It holds:{}",
                                source_->origin(split), inventory(source_->arrays())));
}

std::string DataFile::targets_origin(const std::string& split) const {
  require_targets(split);
  return source_->target_array(split)->origin;
}

const Field& DataFile::numbers(const std::string& split) const {
  if (numbers_.contains(split)) return numbers_.at(split);
  require_targets(split);
  std::optional<StoredImages> stored;
  group_.agree([&] { stored = source_->targets(split); });
  if (!stored) return numbers_[split];
  return numbers_[split] = {stored->count(), stored->layout().shape(), stored->form().type, 1,
                            pixels_of(group_, *stored, "target").memory};
}

Labels DataFile::labels(const std::string& split) const {
  require_targets(split);
  Labels result;
  group_.agree([&] { result = *source_->labels(split); });
  return result;
}

std::vector<std::string> DataFile::class_names(const std::string& split) const {
  std::vector<std::string> result;
  group_.agree([&] { result = source_->class_names(split); });
  return result;
}

std::vector<Index> DataFile::groups(const std::string& split, const std::string& array) const {
  std::vector<Index> result;
  group_.agree([&] { result = source_->groups(split, array); });
  return result;
}

Dataset DataFile::load(const std::string& split, const Field& targets) const {
  Dataset data{.name = split, .targets = targets};
  std::optional<StoredImages> stored;
  group_.agree([&] {
    stored = source_->images(split);
    if (!targets && group_.is_chief()) data.files = source_->files(split);
  });
  const auto [memory, review] = pixels_of(group_, *stored, "pixel");
  const ImageForm& form = stored->form();
  data.inputs = {stored->count(), stored->layout().shape(), form.type,
                 options_.pixel_scale.value_or(form.white()), memory};
  data.doubts = stored->doubts(review, options_.pixel_scale || options_.is_standardized);
  return data;
}

}  // namespace covey
