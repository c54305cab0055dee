#include "data/packing/pack.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"
#include "data/packing/packed_file.hpp"
#include "data/pictures/conversion.hpp"
#include "data/pictures/picture_folder.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

constexpr Index kMostSide = 8192;

Extent parse_size(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == 'x' || c == 'X'; }, ',');
  const std::vector<std::string> sides = split_list(text);
  if (sides.empty() || sides.size() > 2) refuse("--size must be like 64 or 48x64, height first");
  return {option::parse_whole("size", sides.front(), 1, kMostSide),
          option::parse_whole("size", sides.back(), 1, kMostSide)};
}

void check_out(const PackSettings& settings) {
  const std::string& out = settings.out;
  require_not_input(out, settings.source);
  if (!lowercase(out).ends_with(".h5") && !lowercase(out).ends_with(".hdf5")) {
    refuse("--out must end in .h5 or .hdf5, not '{}'", out);
  }
  require_writable(out);
  if (exists(out) && file_size(out) > 0 && !settings.overwrite && !is_packed_file(out)) {
    refuse("--out {} exists, and covey pack did not write it; --overwrite replaces it", out);
  }
}

PackReport commit(PackedFile& file) {
  file.commit();
  PackReport report{.form = file.splits().front().form};
  std::set<Index> numbers;
  for (const auto& [name, count, form, labels, files] : file.splits()) {
    report.splits.emplace_back(name, count);
    if (!labels) continue;
    numbers.insert(labels->values.begin(), labels->values.end());
    if (report.classes.empty()) report.classes = labels->class_names;
  }
  if (report.classes.empty()) {
    for (const Index number : numbers) report.classes.push_back(std::to_string(number));
  }
  return report;
}

/// A file has no pixel scale, so images that need one become floats.
Conversion conversion_of(const StoredImages& images, const PackSettings& settings) {
  const ImageForm& from = images.form();
  if (images.layout().spatial_axes != 2) {
    refuse("{} holds no images, and covey pack takes neither series nor volumes",
           images.array().origin);
  }
  const Extent size = settings.size.value_or(Extent{from.shape.height, from.shape.width});
  const Index channels = settings.channels.value_or(from.shape.channels);
  if (!converts_channels(from.shape.channels, channels)) {
    refuse("--channels {} cannot be made of the {} that {} has", channels, from.shape.channels,
           images.array().origin);
  }
  check_fits_memory(images.buffer_bytes(), images.array().origin, "store the images one by one");
  const double divisor = settings.reading.pixel_scale.value_or(from.white());
  const bool is_scaled = divisor != from.white();
  return {from,
          {{size.height, size.width, channels}, is_scaled ? Type::f32 : from.type},
          1,
          is_scaled ? divisor : 1};
}

void copy_split(const StoredImages& images, std::size_t split, const PackSettings& settings,
                const ReadingListener& listener, PackedFile& file) {
  const std::string& origin = images.array().origin;
  const Conversion conversion = conversion_of(images, settings);
  const std::size_t image_bytes = conversion.from.bytes();
  std::vector<std::byte> converted(conversion.to.bytes());
  PixelReview review;
  Index done = 0;
  images.read([&](std::span<const std::byte> pixels) {
    review.add(pixels, conversion.from, done);
    review.check(origin);
    for (std::size_t at = 0; at < pixels.size(); at += image_bytes) {
      convert(conversion, &pixels[at], converted);
      file.append(split, converted);
      listener.progress(file.splits()[split].name, ++done, images.count());
    }
  });
  for (const std::string& doubt : images.doubts(review, settings.reading.pixel_scale.has_value())) {
    listener.warn(doubt);
  }
}

PackReport pack_arrays(const PackSettings& settings, const ReadingListener& listener) {
  const Source source(settings.source, open_arrays(settings.source), settings.reading);
  for (const StoredArray& array : source.arrays()) require_not_input(settings.out, array.file);
  std::vector<PackedSplit> splits;
  for (const std::string& name : source.splits()) {
    const StoredImages images = source.images(name);
    splits.push_back({name, images.count(), conversion_of(images, settings).to, source.labels(name),
                      source.files(name)});
  }
  if (std::ranges::none_of(splits, [](const PackedSplit& s) { return s.labels.has_value(); })) {
    listener.warn(
        fmt::format("found no labels, so only predict can use the result; --labels names "
                    "them. {} holds:{}",
                    settings.source, inventory(source.arrays())));
  }
  PackedFile file(settings.out, splits);
  for (std::size_t i = 0; i < splits.size(); ++i) {
    copy_split(source.images(splits[i].name), i, settings, listener, file);
  }
  return commit(file);
}

/// Pictures beside the class folders belong to no class, and are left out like those beside the
/// splits.
void leave_out_strays(PictureFolder& folder, const ReadingListener& listener) {
  const auto is_loose = [](const PictureFolder::File& file) { return file.class_name.empty(); };
  for (auto& [name, files] : folder.splits) {
    if (std::ranges::all_of(files, is_loose)) continue;
    for (const PictureFolder::File& file : files) {
      if (is_loose(file)) folder.strays.push_back(file.path);
    }
    std::erase_if(files, is_loose);
  }
  if (folder.strays.empty()) return;
  listener.warn(fmt::format("left out {} in no class folder of a split, such as {}",
                            counted(std::ssize(folder.strays), "image"), folder.strays.front()));
}

/// The splits that the folder's readable files make.
std::vector<PackedSplit> outline(const PictureFolder& folder, const PictureSet& pictures,
                                 const ImageForm& form) {
  std::vector<PackedSplit> splits;
  std::vector<std::vector<std::string>> classes;
  std::set<std::string> distinct;
  for (Index index = 0; const auto& [name, files] : folder.splits) {
    PackedSplit& split = splits.emplace_back(PackedSplit{.name = name, .form = form});
    classes.emplace_back();
    for (const auto& [path, class_name] : files) {
      if (!pictures.is_readable(index++)) continue;
      split.files.push_back(path);
      if (!class_name.empty()) distinct.insert(classes.back().emplace_back(class_name));
    }
    split.count = std::ssize(split.files);
    if (split.count == 0)
      refuse("none of the files in the split {} can be read, such as {}", name, files.front().path);
  }
  const auto names = class_names_among({distinct.begin(), distinct.end()});
  for (std::size_t i = 0; i < splits.size(); ++i) {
    if (!classes[i].empty()) splits[i].labels = Labels::of_texts(splits[i].name, classes[i], names);
  }
  return splits;
}

/// Such a class is usually a misspelt folder.
void warn_of_untrained_classes(const PackedSplit& first, const ReadingListener& listener) {
  if (first.name != "train" || !first.labels) return;
  const std::set<Index> trained(first.labels->values.begin(), first.labels->values.end());
  for (Index i = 0; i < std::ssize(first.labels->class_names); ++i) {
    if (trained.contains(i)) continue;
    listener.warn(
        fmt::format("the class '{}' has no training images", first.labels->class_names[i]));
  }
}

/// Only the chief has the `folder`.
PackReport pack_pictures(const Group& group, const PictureFolder& folder,
                         const PackSettings& settings, const ReadingListener& listener) {
  std::vector<std::string> paths;
  std::vector<std::size_t> split_of;
  for (std::size_t i = 0; i < folder.splits.size(); ++i) {
    for (const auto& file : folder.splits[i].files)
      paths.push_back(path_in(settings.source, file.path));
    split_of.resize(paths.size(), i);
  }
  PictureSet pictures(group, paths, settings.skip_bad, listener);
  const ImageForm form = pictures.form(settings.size, settings.channels);
  const Index expected = pictures.readable_count();
  std::unique_ptr<PackedFile> file;
  group.on_chief(
      [&] { file = std::make_unique<PackedFile>(settings.out, outline(folder, pictures, form)); });
  pictures.decode(form, [&](Index i, auto pixels) { file->append(split_of[i], pixels); });

  PackReport report;
  group.on_chief([&] {
    // Contiguous data sets cannot shrink, and damage past a header shows only in decoding.
    if (pictures.readable_count() < expected) {
      auto smaller = std::make_unique<PackedFile>(settings.out, outline(folder, pictures, form));
      smaller->append(*file);
      file = std::move(smaller);
    }
    warn_of_untrained_classes(file->splits().front(), listener);
    report = commit(*file);
    report.skipped = std::ssize(paths) - pictures.readable_count();
  });
  return report;
}

}  // namespace

Options options_of(PackSettings& s) {
  const auto set_size = [&s](const std::string& text) { s.size = parse_size(text); };
  const auto get_size = [&s] {
    return s.size ? fmt::format("{}x{}", s.size->height, s.size->width) : "";
  };
  const auto set_channels = [&s](const std::string& text) {
    if (text != "1" && text != "3") refuse("--channels is 1 or 3, not '{}'", text);
    s.channels = text == "1" ? 1 : 3;
  };
  const auto get_channels = [&s] { return s.channels ? std::to_string(*s.channels) : ""; };
  return {
      option::text({"out", "FILE", "The .h5 file to write"}, s.out),
      {"size", "N|HxW", "Stretch the images to this size", set_size, get_size, true},
      {"channels", "1|3", "Make them grey or RGB (default: grey if all are)", set_channels,
       get_channels},
      option::toggle("skip-bad", "Leave out image files that cannot be read", s.skip_bad),
      option::toggle("overwrite", "Replace --out even if pack did not write it", s.overwrite),
  };
}

PackReport pack(const Group& group, const PackSettings& settings, const ReadingListener& listener) {
  std::optional<PictureFolder> folder;
  PackReport report;
  group.on_chief([&] {
    check_out(settings);
    folder = PictureFolder::find(settings.source, settings.reading, settings.out);
    if (!folder) {
      report = pack_arrays(settings, listener);
    } else if (settings.reading.pixel_scale) {
      refuse("image files are packed as they are; give --pixel-scale to covey train instead");
    } else {
      leave_out_strays(*folder, listener);
    }
  });
  if (!group.broadcast_value(folder.has_value())) return report;
  return pack_pictures(group, folder.value_or(PictureFolder{}), settings, listener);
}

}  // namespace covey
