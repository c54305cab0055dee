// A BMP is a header of little-endian numbers, a palette or the masks of the colours' bits, and then
// the rows. Those run from the bottom up unless the height is negative, and each is padded to a
// multiple of 4 bytes.
#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

constexpr Index kFileHeaderBytes = 14, kInfoBytes = 40;

Index row_bytes(Index width, Index bits) { return divide_up(width * bits, 32) * 4; }

class BmpReader {
 public:
  explicit BmpReader(std::string path)
      : path_(std::move(path)),
        bytes_(read_file(path_, 2 * Picture::kMostValues)),
        bits_(number(28, 2)) {
    constexpr std::array kDepths{1, 4, 8, 16, 24, 32};
    if (number(14, 4) < kInfoBytes || (number(30, 4) != 0 && !has_masks()) ||
        std::ranges::count(kDepths, bits_) == 0) {
      refuse("{} is a compressed or very old BMP; save it without compression, or as PNG", path_);
    }
  }

  bool has_palette() const { return bits_ <= 8; }
  ImageShape shape() const {
    return {std::abs(signed_at(22)), signed_at(18), has_palette() ? 1 : 3};
  }

  std::vector<Colour> palette() const {
    const Index used = number(46, 4), most = Index{1} << bits_;
    std::vector<Colour> colours(used > 0 ? std::min(used, most) : most);
    for (Index at = kFileHeaderBytes + number(14, 4); Colour& colour : colours) {
      for (Index c = 0; c < 3; ++c) colour[c] = number(at + 2 - c, 1);
      at += 4;
    }
    return colours;
  }

  void read_pixels(Picture& picture) const {
    const auto [height, width, channels, depth] = picture.form.shape;
    picture.check_size(path_);
    const Index start = number(10, 4), step = row_bytes(width, bits_);
    number(start + (height - 1) * step + divide_up(width * bits_, 8) - 1, 1);  // is it all there?
    picture.allocate(path_);
    const std::array<std::uint32_t, 3> masks = colour_masks();
    auto next = picture.values<std::uint8_t>().begin();
    for (Index y = 0; y < height; ++y) {
      const Index row = start + (signed_at(22) < 0 ? y : height - 1 - y) * step;
      for (Index bit = 0; bit < width * bits_; bit += bits_) {
        const Index value = number(row + bit / 8, divide_up(bits_, 8));
        if (has_palette()) *next++ = value >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1);
        for (Index c = 0; !has_palette() && c < 3; ++c)
          *next++ = (value & masks[c]) * 255 / masks[c];
      }
    }
  }

 private:
  bool has_masks() const { return number(30, 4) == 3; }

  std::array<std::uint32_t, 3> colour_masks() const {
    if (!has_masks())
      return bits_ == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU}
                         : std::array{0xFF0000U, 0xFF00U, 0xFFU};
    const auto at = [&](Index place) { return std::max<std::uint32_t>(1, number(place, 4)); };
    return {at(54), at(58), at(62)};
  }

  Index number(Index at, Index length) const {
    if (at + length > std::ssize(bytes_)) refuse("{} is cut short", path_);
    Index value = 0;
    for (Index i = 0; i < length; ++i)
      value |= Index{static_cast<std::uint8_t>(bytes_[at + i])} << 8 * i;
    return value;
  }
  Index signed_at(Index at) const { return static_cast<std::int32_t>(number(at, 4)); }

  std::string path_, bytes_;
  Index bits_;
};

Picture read_bmp(const std::string& path, Reading reading) {
  const BmpReader reader(path);
  Picture picture{{reader.shape()}};
  if (reading != Reading::header) reader.read_pixels(picture);
  if (reader.has_palette() && reading != Reading::labels)
    apply_palette(picture, reader.palette(), path);
  return picture;
}

void write_bmp(const std::string& path, const Picture& mask, const std::string& /*like*/) {
  const auto [height, width, channels, depth] = mask.form.shape;
  const Index step = row_bytes(width, 8 * channels), greys = channels == 1 ? 256 : 0;
  const Index start = kFileHeaderBytes + kInfoBytes + 4 * greys;
  std::string file = "BM";
  const auto add = [&](std::initializer_list<Index> words) {
    for (const Index word : words) {
      for (int shift = 0; shift < 32; shift += 8) file += static_cast<char>(word >> shift);
    }
  };
  add({start + height * step, 0, start, kInfoBytes, width, height, 1 | 8 * channels << 16, 0,
       height * step, 0, 0, greys, 0});
  for (Index grey = 0; grey < greys; ++grey) add({grey * 0x10101});
  for (Index y = height - 1; y >= 0; --y) {
    std::string row(step, 0);
    for (Index x = 0; x < width * channels; x += channels) {
      std::ranges::reverse_copy(mask.values<char>().subspan(y * width * channels + x, channels),
                                &row[x]);
    }
    file += row;
  }
  write_file(path, file);
}

/// Text may begin with "BM" too, but has no zeros in the length of the header.
bool begins_bmp(std::string_view start) {
  return start.starts_with("BM") && start.size() > 17 && start[15] == 0 && start[17] == 0;
}

}  // namespace

const PictureFormat kBmp{begins_bmp, read_bmp, write_bmp};

}  // namespace covey
