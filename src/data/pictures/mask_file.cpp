#include "data/pictures/mask_file.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/seal.hpp"
#include "data/framing.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

constexpr std::string_view kKind = "mask";
constexpr Index kColour = 1'000'000'000;

Index label_of(Index red, Index green, Index blue) {
  return red == green && green == blue ? red : kColour + (red * 1000 + green) * 1000 + blue;
}

std::array<Index, 3> colour_of(Index label) {
  if (label < kColour) return {label, label, label};
  return {label / 1'000'000 % 1000, label / 1000 % 1000, label % 1000};
}

bool is_grey_or_colour(Index label) {
  const auto [red, green, blue] = colour_of(label);
  return label >= 0 && std::max({red, green, blue}) < 256 && label_of(red, green, blue) == label;
}

/// The least that holds them all.
ImageForm pixel_for(std::span<const Index> labels, bool has_colours) {
  const Index least = labels.front(), most = labels.back();
  if (least >= 0 && most < 1 << 16) return {{}, most < 256 ? Type::u8 : Type::u16};
  if (has_colours && std::ranges::all_of(labels, is_grey_or_colour))
    return {{.channels = 3}, Type::u8};
  return {{}, std::max(-least, most) < 1 << 24 ? Type::f32 : Type::f64};
}

/// Four channels of zeros and ones are masks of their own, whatever the last is marked as.
bool has_transparency(const Picture& mask) {
  return mask.has_alpha_band && with_pixel_type(mask.form.type, [&]<class T>(T) {
           return std::ranges::any_of(mask.values<T>(), [](T value) { return value > 1; });
         });
}

/// With `label(the first of them)` for each `step` values.
template <class Label>
void relabel(Picture& mask, Index step, Type type, const std::string& path, const Label& label) {
  const Picture before{mask.form, 1, std::move(mask.pixels)};
  mask.form.type = type;
  mask.form.shape.channels /= step;
  mask.allocate(path);
  with_pixel_type(before.form.type, [&]<class From>(From) {
    with_pixel_type(type, [&]<class To>(To) {
      for (Index i = 0; To& value : mask.values<To>())
        value = static_cast<To>(label(&before.values<From>()[step * i++]));
    });
  });
}

}  // namespace

Picture read_mask(const std::string& path, std::optional<double> unlabelled) {
  Picture mask = read_picture(path, Reading::labels);
  if (has_transparency(mask)) mask.drop_last_channel();
  if (unlabelled) mask.nodata = unlabelled;
  if (mask.form.shape.channels == 3 && mask.form.type == Type::u8) {
    relabel(mask, 3, Type::f64, path, [](const auto* rgb) {
      return label_of(std::llround(rgb[0]), std::llround(rgb[1]), std::llround(rgb[2]));
    });
  }
  if (mask.nodata && mask.has_gaps()) {
    relabel(mask, 1, std::max(mask.form.type, Type::f32), path, [&](const auto* label) {
      return mask.is_missing(*label) ? NAN : static_cast<double>(*label);
    });
  }
  return mask;
}

double brightness_of(double label) {
  const bool is_colour = label >= kColour && label < 2 * kColour;
  return is_colour ? static_cast<double>(std::ranges::max(colour_of(std::llround(label)))) : label;
}

MaskFile::MaskFile(std::string image, std::span<const Index> labels)
    : image_(std::move(image)), ending_(image_.substr(without_ending(image_).size())) {
  const PictureFormat& own = format_of(image_);
  pixel_ = pixel_for(labels, &own != &kNifti);
  const auto holds_them = [&](const PictureFormat& format) {
    return format.write != nullptr && pixel_.type <= format.widest_type &&
           pixel_.shape.channels <= format.most_channels;
  };
  write_ = holds_them(own) ? own.write : holds_them(kPng) ? kPng.write : kTiff.write;
  if (!holds_them(own)) ending_ = holds_them(kPng) ? ".png" : ".tif";
}

bool MaskFile::is_predicted(const std::string& path) { return is_sealed(path, kKind); }

void MaskFile::write(const std::string& path, const Extent& extent,
                     std::span<const double> mask) const {
  Picture picture{{with_channels(extent, pixel_.shape.channels), pixel_.type}};
  picture.allocate(path);
  if (pixel_.shape.channels == 1) picture.set(0, 1, mask);
  for (std::size_t i = 0; pixel_.shape.channels == 3 && i < mask.size(); ++i) {
    std::ranges::copy(colour_of(static_cast<Index>(mask[i])),
                      &picture.values<std::uint8_t>()[3 * i]);
  }
  write_sealed(path, kKind, [&](const std::string& partial) { write_(partial, picture, image_); });
}

}  // namespace covey
