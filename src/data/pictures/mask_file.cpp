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

}  // namespace

Picture read_mask(const std::string& path) {
  Picture colours = read_picture(path, Reading::labels);
  if (colours.form.shape.channels != 3 || colours.form.type != Type::u8) return colours;
  Picture mask{{colours.form.shape, Type::f64}, colours.orientation};
  mask.form.shape.channels = 1;
  mask.allocate(path);
  for (const std::uint8_t* next = colours.values<std::uint8_t>().data();
       double& label : mask.values<double>()) {
    label = static_cast<double>(label_of(next[0], next[1], next[2]));
    next += 3;
  }
  return mask;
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

bool MaskFile::has_coordinates() const { return write_ == kNifti.write; }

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
