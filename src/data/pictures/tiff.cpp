// The values of all the pages are read in their stored order, and then arranged by their axes.
#include <tiffio.h>

#include <algorithm>
#include <cstdarg>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/pictures/geotiff.hpp"
#include "data/pictures/picture_formats.hpp"
#include "data/pictures/tiff_axes.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

struct Page {
  Index height, width, samples, bits;
  Kind kind;
  std::uint16_t colours;  ///< the photometric interpretation
  bool is_planar;         ///< whether all of one sample come before the next

  explicit Page(const Tiff& tiff)
      : height(tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        width(tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        samples(tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        bits(tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
        kind(tiff.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP ? Kind::real
             : tiff.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT  ? Kind::integer
                                                                     : Kind::natural),
        colours(tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)),
        is_planar(!needs_rgb() && tiff.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {
    const bool is_whole = bits == 8 || bits == 16 || bits == 32 || bits == 64;
    if (tiff.field(TIFFTAG_SAMPLEFORMAT) > SAMPLEFORMAT_VOID ||
        (kind == Kind::natural ? !is_whole && bits > 16 : !is_whole) ||
        (kind == Kind::real && bits == 8)) {
      refuse("{} has complex pixels, or ones of {} bits", tiff.path(), bits);
    }
  }
  bool operator==(const Page&) const = default;

  /// Whether it is in colours for print or video, which libtiff turns into RGB.
  bool needs_rgb() const { return colours > PHOTOMETRIC_MASK; }
  bool has_palette() const {
    return colours == PHOTOMETRIC_PALETTE && samples <= 2 && bits <= 16 && kind == Kind::natural;
  }

  /// Beside a palette, a second sample is transparency.
  Index channels() const { return needs_rgb() ? 3 : has_palette() ? 1 : samples; }
  std::vector<Axis> axes() const {
    std::vector<Axis> all{{'Y', height}, {'X', width}};
    all.insert(is_planar ? all.begin() : all.end(), {'S', channels()});
    return all;
  }

  Type type(Reading reading) const {
    if (needs_rgb() || (kind == Kind::natural && bits <= 16))
      return needs_rgb() || bits <= 8 ? Type::u8 : Type::u16;
    return reading == Reading::labels && (bits == 64 || (bits == 32 && kind != Kind::real))
               ? Type::f64
               : Type::f32;
  }
};

bool ends_in_alpha(const Tiff& tiff) {
  std::uint16_t count = 0, *extras = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &extras);
  return count == 1 && extras[0] != EXTRASAMPLE_UNSPECIFIED;
}

/// Calls `visit` at each page that is no thumbnail.
void for_each_page(const Tiff& tiff, const std::function<void()>& visit) {
  tiff.require(TIFFSetDirectory(tiff.get(), 0) != 0);
  do {
    if ((tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) &
         (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
      visit();
  } while (TIFFReadDirectory(tiff.get()) != 0);
  tiff.require(true);
}

/// Copies the present page into a picture.
class PageReader {
 public:
  /// `first` is the place of its first value.
  PageReader(const Tiff& tiff, const Picture& picture, Index first, Reading reading)
      : tiff_(tiff),
        page_(tiff),
        picture_(picture),
        first_(first),
        channels_(page_.channels()),
        reading_(reading) {}

  void read() {
    if (page_.needs_rgb()) return read_as_rgb();
    const bool is_tiled = TIFFIsTiled(tiff_.get()) != 0;
    const Index rows =
        is_tiled ? tiff_.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                 : std::min<Index>(page_.height,
                                   tiff_.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, page_.height));
    const Index columns = is_tiled ? tiff_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : page_.width;
    const bool is_planar = page_.is_planar;
    const Index samples = is_planar ? 1 : page_.samples;
    tiff_.require(rows > 0 && columns > 0 &&
                  Shape{rows, columns, samples}.size<double>() <= Picture::kMostValues);
    row_bytes_ = divide_up(columns * samples * page_.bits, 8);
    for (Index plane = 0; plane < (is_planar ? channels_ : 1); ++plane) {
      for (Index y = 0; y < page_.height; y += rows) {
        for (Index x = 0; x < page_.width; x += columns) {
          read_block({y, std::min(y + rows, page_.height)}, {x, std::min(x + columns, page_.width)},
                     {plane, plane + samples});
        }
      }
    }
  }

 private:
  /// A strip or a tile.
  void read_block(Range rows, Range columns, Range samples) {
    TIFF* file = tiff_.get();
    const Index bytes = rows.size() * row_bytes_;
    const auto block = std::make_unique_for_overwrite<std::byte[]>(bytes);
    tiff_.require(
        bytes ==
        (TIFFIsTiled(file) != 0
             ? TIFFReadEncodedTile(
                   file, TIFFComputeTile(file, columns.begin, rows.begin, 0, samples.begin),
                   block.get(), bytes)
             : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, rows.begin, samples.begin),
                                    block.get(), bytes)));
    std::vector<double> row(columns.size() * samples.size()), channel(columns.size());
    for (Index y = rows.begin; y < rows.end; ++y) {
      unpack({&block[(y - rows.begin) * row_bytes_], static_cast<std::size_t>(row_bytes_)}, row);
      for (Index c = samples.begin; c < std::min(samples.end, channels_); ++c) {
        for (Index x = 0; x < columns.size(); ++x)
          channel[x] = row[x * samples.size() + c - samples.begin];
        picture_.set(place(y, columns.begin, c), page_.is_planar ? 1 : channels_, channel);
      }
    }
  }

  void unpack(std::span<const std::byte> bytes, std::span<double> numbers) const {
    const Index bits = page_.bits;
    if (bits % 8 == 0) widen(bytes, {page_.kind, static_cast<std::size_t>(bits / 8)}, numbers);
    for (Index i = 0; bits % 8 != 0 && i < std::ssize(numbers); ++i) {
      numbers[i] = 0;
      for (Index bit = i * bits; bit < (i + 1) * bits; ++bit) {
        numbers[i] = 2 * numbers[i] + (std::to_integer<int>(bytes[bit / 8] >> (7 - bit % 8)) & 1);
      }
    }
    if (reading_ == Reading::labels || page_.has_palette() || page_.kind != Kind::natural ||
        bits > 16)
      return;
    const double white = (1 << bits) - 1;
    for (double& number : numbers) {
      if (page_.colours == PHOTOMETRIC_MINISWHITE) number = white - number;
      if (bits < 8) number = number * 255 / white;
    }
  }

  void read_as_rgb() const {
    std::vector<std::uint32_t> pixels(page_.height * page_.width);
    tiff_.require(TIFFReadRGBAImageOriented(tiff_.get(), page_.width, page_.height, pixels.data(),
                                            tiff_.field<std::uint16_t>(TIFFTAG_ORIENTATION, 1),
                                            1) != 0);
    for (Index i = 0; const std::uint32_t pixel : pixels) {
      const std::array colour{1.0 * TIFFGetR(pixel), 1.0 * TIFFGetG(pixel), 1.0 * TIFFGetB(pixel)};
      picture_.set(place(0, i++, 0), 1, colour);
    }
  }

  Index place(Index y, Index x, Index channel) const {
    const Index pixel = y * page_.width + x;
    return first_ + (page_.is_planar ? channel * page_.height * page_.width + pixel
                                     : pixel * channels_ + channel);
  }

  const Tiff& tiff_;
  Page page_;
  const Picture& picture_;
  Index first_, channels_;
  Reading reading_;
  Index row_bytes_ = 0;
};

std::vector<Colour> palette_of(const Tiff& tiff, const Page& page) {
  std::uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  tiff.require(TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  std::vector<Colour> palette(std::size_t{1} << page.bits);
  for (std::size_t i = 0; i < palette.size(); ++i) {
    palette[i] = {std::uint8_t(red[i] >> 8), std::uint8_t(green[i] >> 8),
                  std::uint8_t(blue[i] >> 8)};
  }
  return palette;
}

Picture read_tiff(const std::string& path, Reading reading) {
  const Tiff tiff(path, "rm");  // not mapped, since it may be cut short meanwhile
  tiff.require(tiff.get() != nullptr);
  const Page first(tiff);
  const std::string description = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  Picture picture{.form = {.type = first.type(reading)},
                  .had_alpha = first.has_palette() && first.samples > 1,
                  .place = place_on_earth(tiff),
                  .nodata = nodata_of(tiff)};
  if (!picture.place)
    picture.orientation = std::clamp<int>(tiff.field(TIFFTAG_ORIENTATION), 1, 8);  // as in GDAL
  if (picture.nodata && picture.form.type == Type::f32)
    picture.nodata = static_cast<float>(*picture.nodata);
  const bool has_alpha = ends_in_alpha(tiff) && !first.needs_rgb() && !first.has_palette();
  const bool has_palette = first.has_palette() && reading != Reading::labels;
  const std::vector<Colour> palette = has_palette ? palette_of(tiff, first) : std::vector<Colour>();

  Index pages = 0;
  for_each_page(tiff, [&] {
    if (++pages; Page(tiff) != first)
      refuse("the pages of {} differ in size or type, so they are no volume", path);
  });
  picture.form.shape = {first.height, first.width, first.channels(), pages};
  picture.check_size(path);
  const TiffAxes axes(path, description, pages, first.axes());
  if (reading != Reading::header) {
    picture.allocate(path);
    for_each_page(tiff, [&, page = Index{0}]() mutable {
      tiff.require(page < pages && Page(tiff) == first);
      PageReader(tiff, picture, page++ * (picture.form.shape.size() / pages), reading).read();
    });
  }
  axes.arrange(picture, path);
  const Index channels = picture.form.shape.channels;
  picture.has_alpha_band =
      has_alpha && channels == first.samples && (channels == 2 || channels == 4);
  if (has_palette && channels == 1) {
    apply_palette(picture, palette, path);
    picture.nodata.reset();  // which was an index
  }
  return picture;
}

void write_tiff(const std::string& path, const Picture& mask, const std::string& like) {
  const auto& [shape, type] = mask.form;
  const Tiff tiff(path, "w");
  if (tiff.get() == nullptr) cannot_write(path);
  if (&format_of(like) == &kTiff) {
    const Tiff image(like, "rm");
    image.require(image.get() != nullptr);
    copy_geography(image, tiff);
  }
  const auto bytes = static_cast<tmsize_t>(mask.form.bytes()) / shape.depth;
  for (Index slice = 0; slice < shape.depth; ++slice) {
    for (const auto& [tag, value] : std::initializer_list<std::pair<int, Index>>{
             {TIFFTAG_IMAGEWIDTH, shape.width},
             {TIFFTAG_IMAGELENGTH, shape.height},
             {TIFFTAG_ROWSPERSTRIP, shape.height},
             {TIFFTAG_SAMPLESPERPIXEL, shape.channels},
             {TIFFTAG_BITSPERSAMPLE, 8 * size_of(type)},
             {TIFFTAG_SAMPLEFORMAT, type >= Type::f32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT},
             {TIFFTAG_PHOTOMETRIC, shape.channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
             {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
             {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE}}) {
      TIFFSetField(tiff.get(), tag, static_cast<std::uint32_t>(value));
    }
    if (TIFFWriteEncodedStrip(tiff.get(), 0, &mask.pixels[slice * bytes], bytes) < 0 ||
        TIFFWriteDirectory(tiff.get()) == 0)
      cannot_write(path);
  }
}

bool begins_tiff(std::string_view start) {
  using namespace std::string_view_literals;
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                            start.substr(0, 4)) > 0;
}

}  // namespace

const PictureFormat kTiff{begins_tiff, read_tiff, write_tiff, Type::f64};

}  // namespace covey
