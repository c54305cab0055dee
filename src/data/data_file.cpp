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
                     stored.layout().name, shape_text(shape_of(stored.form().shape)),
                     stored.bytes());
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
PixelReview review_of(const Group& group, const StoredImages& stored, const Mapping& memory) {
  const Range share = Range{0, stored.count()}.part(group.rank(), group.size());
  const std::size_t bytes = stored.form().bytes();
  PixelReview mine;
  mine.add(memory.bytes().subspan(share.begin * bytes, share.size() * bytes), stored.form(),
           share.begin);
  const PixelReview all{
      group.max(mine.largest),
      -static_cast<Index>(group.max(-static_cast<double>(mine.first_not_finite)))};
  group.agree([&] { all.check(stored.array().origin); });
  return all;
}

Pixels pixels_of(const Group& group, const StoredImages& stored) {
  const std::string key = key_of(stored);
  if (kept_images && group.max(kept_images->contains(key) ? 0 : 1) == 0)
    return kept_images->at(key);
  const Mapping memory = map_or_decode(group, stored);
  Pixels pixels{memory, review_of(group, stored, memory)};
  if (kept_images) kept_images->insert_or_assign(key, pixels);
  return pixels;
}

}  // namespace

KeptImages::KeptImages() { kept_images.emplace(); }

KeptImages::~KeptImages() { kept_images.reset(); }

DataFile::DataFile(Group group, std::string path, const ReadOptions& options,
                   std::optional<Shape> wanted)
    : group_(std::move(group)), path_(std::move(path)), pixel_scale_(options.pixel_scale) {
  group_.agree([&] {
    source_ = std::make_unique<Source>(path_, open_arrays(path_), options,
                                       wanted ? std::optional(as_image(*wanted)) : std::nullopt);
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
  group_.agree([&] { result = shape_of(source_->images(split).form().shape); });
  return result;
}

std::optional<Labels> DataFile::labels(const std::string& split) const {
  std::optional<Labels> result;
  group_.agree([&] { result = source_->labels(split); });
  return result;
}

Labels DataFile::required_labels(const std::string& split) const {
  if (auto found = labels(split)) return std::move(*found);
  shape(split);  // damaged images are the graver fault
  throw AgreedError(Status::usage,
                    fmt::format("{} has images but no labels; --labels names them. It holds:{}",
                                source_->origin(split), inventory(source_->arrays())));
}

Dataset DataFile::load(const std::string& split, const Field& targets) const {
  Dataset data{.name = split, .targets = targets};
  std::optional<StoredImages> stored;
  group_.agree([&] {
    stored = source_->images(split);
    if (!targets && group_.is_chief()) data.files = source_->files(split);
  });
  const auto [memory, review] = pixels_of(group_, *stored);
  const ImageForm& form = stored->form();
  data.inputs = {stored->count(), shape_of(form.shape), form.type,
                 pixel_scale_.value_or(form.white()), memory};
  data.doubts = stored->doubts(review, pixel_scale_.has_value());
  return data;
}

}  // namespace covey
