// The pages of a TIFF are the slices of a volume, unless its description says that they take turns
// as channels.
#include <tiffio.h>

#include <algorithm>
#include <cstdarg>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

/// An open file, with what libtiff last complained of.
class Tiff {
 public:
  Tiff(std::string path, const char* mode) : path_(std::move(path)) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, Picture::kMostValues);
    TIFFOpenOptionsSetErrorHandlerExtR(options, take_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options, [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    file_.reset(TIFFOpenExt(path_.c_str(), mode, options));
    TIFFOpenOptionsFree(options);
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;

  TIFF* get() const { return file_.get(); }
  const std::string& path() const { return path_; }

  template <class T = std::uint16_t>
  T field(std::uint32_t tag, T otherwise = {}) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

  void require(bool is_well) const {
    if (!is_well || !problem_.empty())
      refuse("{} is a TIFF that is cut short or cannot be read: {}", path_, problem_);
  }

 private:
  static int take_error(TIFF* /*file*/, void* self, const char* /*module*/, const char* format,
                        va_list values) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    static_cast<Tiff*>(self)->problem_ = text.data();
    return 1;
  }

  std::string path_, problem_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, TIFFClose};
};

struct Page {
  Index height, width, samples, bits;
  Kind kind;
  std::uint16_t colours;  ///< the photometric interpretation

  explicit Page(const Tiff& tiff)
      : height(tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        width(tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        samples(tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        bits(tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
        kind(tiff.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP ? Kind::real
             : tiff.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT  ? Kind::integer
                                                                     : Kind::natural),
        colours(tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)) {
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
    return colours == PHOTOMETRIC_PALETTE && samples == 1 && bits <= 16 && kind == Kind::natural;
  }

  Type type(Reading reading) const {
    if (needs_rgb() || (kind == Kind::natural && bits <= 16))
      return needs_rgb() || bits <= 8 ? Type::u8 : Type::u16;
    return reading == Reading::labels && (bits == 64 || (bits == 32 && kind != Kind::real))
               ? Type::f64
               : Type::f32;
  }
};

/// What is marked as transparency is usually one more band in files of more than 8 bits, and in
/// those that tifffile made of an array, which it describes as JSON.
Index channels_of(const Tiff& tiff, const Page& page, const Json& array) {
  if (page.needs_rgb()) return 3;
  if (!array.at("shape").items().empty()) return page.samples;
  std::uint16_t count = 0, *extras = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &extras);
  const bool has_alpha = count == 1 && extras[0] != EXTRASAMPLE_UNSPECIFIED && page.bits == 8;
  return page.samples - (has_alpha ? 1 : 0);
}

/// The number after `key`, as in ImageJ's "channels=3" and OME's SizeC="3".
Index number_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return 1;
  text.remove_prefix(at + key.size());
  return parse_number<Index>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(1);
}

/// How many pages make one slice, and whether all the slices of a channel come before the next.
std::pair<Index, bool> paging_of(const Tiff& tiff, const std::string& description,
                                 const Json& array, Index pages, Index samples) {
  const std::string axes = array.text_at("axes").value_or("");
  const bool has_channel_axis = axes.find('C') != std::string::npos;
  const double channels = has_channel_axis
                              ? array.at("shape").at(axes.find('C')).number().value_or(0)
                              : static_cast<double>(number_after(description, "SizeC=\""));
  const Index planes =
      std::max(number_after(description, "\nchannels="),
               static_cast<Index>(std::clamp(channels, 0.0, 0x1p40)) / std::max<Index>(1, samples));
  if (planes < 1 || pages % planes != 0 || number_after(description, "\nimages=") > pages ||
      array.at("truncated").text() == "true") {
    refuse("{} has {}, which its description does not agree with", tiff.path(),
           counted(pages, "page"));
  }
  const bool is_ome = description.find("DimensionOrder=\"") != std::string::npos;
  return {planes, axes.starts_with('C') ||
                      (is_ome && description.find("DimensionOrder=\"XYC") == std::string::npos)};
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
  /// `first` is the place of its first value, and `channels` how many it gives for a pixel.
  PageReader(const Tiff& tiff, const Picture& picture, Index first, Index channels, Reading reading)
      : tiff_(tiff),
        page_(tiff),
        picture_(picture),
        first_(first),
        channels_(channels),
        reading_(reading) {}

  void read() {
    if (page_.needs_rgb()) return read_as_rgb();
    const bool is_tiled = TIFFIsTiled(tiff_.get()) != 0;
    const Index rows =
        is_tiled ? tiff_.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                 : std::min<Index>(page_.height,
                                   tiff_.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, page_.height));
    const Index columns = is_tiled ? tiff_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : page_.width;
    const bool is_planar = tiff_.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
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
        picture_.set(place(y, columns.begin) + c, picture_.form.shape.channels, channel);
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
      picture_.set(place(0, i++), 1, colour);
    }
  }

  Index place(Index y, Index x) const {
    return first_ + (y * page_.width + x) * picture_.form.shape.channels;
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
  const Json array = Json::parse_foreign(description, "the description of " + path);
  const Index channels = channels_of(tiff, first, array);
  const int orientation = std::clamp<int>(tiff.field(TIFFTAG_ORIENTATION), 1, 8);
  const bool has_palette = first.has_palette() && reading != Reading::labels;
  const std::vector<Colour> palette = has_palette ? palette_of(tiff, first) : std::vector<Colour>();
  Index pages = 0;
  for_each_page(tiff, [&] {
    if (++pages; Page(tiff) != first)
      refuse("the pages of {} differ in size or type, so they are no volume", path);
  });
  const auto [planes, is_by_channel] = paging_of(tiff, description, array, pages, first.samples);
  const Index depth = pages / planes;
  Picture picture{{{first.height, first.width, channels * planes, depth}, first.type(reading)},
                  orientation};
  picture.had_alpha = channels < first.samples;
  if (reading != Reading::header) {
    picture.allocate(path);
    for_each_page(tiff, [&, page = Index{0}]() mutable {
      const Index slice = is_by_channel ? page % depth : page / planes;
      const Index plane = is_by_channel ? page / depth : page % planes;
      tiff.require(page++ < pages && Page(tiff) == first);
      PageReader(tiff, picture, slice * (picture.form.shape.size() / depth) + plane * channels,
                 channels, reading)
          .read();
    });
  }
  if (has_palette && planes == 1) apply_palette(picture, palette, path);
  return picture;
}

void write_tiff(const std::string& path, const Picture& mask, const std::string& /*like*/) {
  const auto& [shape, type] = mask.form;
  const Tiff tiff(path, "w");
  if (tiff.get() == nullptr) cannot_write(path);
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
