// NIfTI-1 and NIfTI-2 have the same fields at other places, in either byte order. The values follow
// with the first axis varying fastest. A picture has the axes in the order in which nibabel shows
// them, and takes those after the third for channels.
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

/// Where a field lies, and its type.
struct Slot {
  std::size_t offset;
  Element element;
};

struct Version {
  std::size_t bytes, magic;
  Slot dims, intent, type, bits, spacing, start, slope, display, qform, sform, quaternion, affine,
      units;
};
constexpr Element kI16{Kind::integer, 2}, kI32{Kind::integer, 4}, kI64{Kind::integer, 8},
    kF32{Kind::real, 4}, kF64{Kind::real, 8};
constexpr std::array<Version, 2> kVersions{{{348,
                                             344,
                                             {40, kI16},
                                             {68, kI16},
                                             {70, kI16},
                                             {72, kI16},
                                             {76, kF32},
                                             {108, kF32},
                                             {112, kF32},
                                             {124, kF32},
                                             {252, kI16},
                                             {254, kI16},
                                             {256, kF32},
                                             {280, kF32},
                                             {123, {Kind::natural, 1}}},
                                            {540,
                                             4,
                                             {16, kI64},
                                             {504, kI32},
                                             {12, kI16},
                                             {14, kI16},
                                             {104, kF64},
                                             {168, kI64},
                                             {176, kF64},
                                             {192, kF64},
                                             {344, kI32},
                                             {348, kI32},
                                             {352, kF64},
                                             {400, kF64},
                                             {500, kI32}}}};

constexpr std::array<std::pair<double, Element>, 10> kTypes{{{2, {Kind::natural, 1}},
                                                             {4, kI16},
                                                             {8, kI32},
                                                             {16, kF32},
                                                             {64, kF64},
                                                             {256, {Kind::integer, 1}},
                                                             {512, {Kind::natural, 2}},
                                                             {768, {Kind::natural, 4}},
                                                             {1024, kI64},
                                                             {1280, {Kind::natural, 8}}}};

/// The version, and whether the bytes are swapped, from the size that a header begins with.
std::optional<std::pair<Version, bool>> version_in(std::string_view start) {
  for (const Version& version : kVersions) {
    for (const bool swapped : {false, true}) {
      double size = 0;
      if (start.size() >= 4)
        widen(std::as_bytes(std::span(start)), {Kind::integer, 4, swapped}, {&size, 1});
      if (size == static_cast<double>(version.bytes)) return std::pair(version, swapped);
    }
  }
  return std::nullopt;
}

class Header {
 public:
  Header(ByteStream& stream, const std::string& path) : bytes(stream.read_text(4)) {
    const auto found = version_in(bytes);
    if (found) std::tie(version, swapped) = *found;
    if (found) bytes += stream.read_text(version.bytes - bytes.size());
    if (!found || bytes.compare(version.magic, 2, "n+") != 0) {
      refuse("{} is not a whole NIfTI file; convert a pair of .hdr and .img to .nii", path);
    }
  }

  double get(const Slot& slot, std::size_t i = 0) const {
    double value = 0;
    widen(std::as_bytes(std::span(bytes).subspan(slot.offset + i * slot.element.size)),
          {slot.element.kind, slot.element.size, swapped}, {&value, 1});
    return value;
  }

  void set(const Slot& slot, std::size_t i, double value) {
    const auto store = [&](auto number) {
      char* at = &bytes[slot.offset + i * sizeof number];
      std::memcpy(at, &number, sizeof number);
      if (swapped) std::reverse(at, at + sizeof number);
    };
    if (slot.element == kI16) store(static_cast<std::int16_t>(value));
    if (slot.element == kI32) store(static_cast<std::int32_t>(value));
    if (slot.element == kI64) store(static_cast<std::int64_t>(value));
    if (slot.element == kF32) store(static_cast<float>(value));
    if (slot.element == kF64) store(value);
  }

  /// Held below what would overflow.
  Index side(int axis) const {
    return axis > get(version.dims)
               ? 1
               : static_cast<Index>(std::clamp(get(version.dims, axis), 0.0, 0x1p31));
  }

  ImageShape shape() const {
    Index channels = 1;
    for (int axis = 4; axis < 8; ++axis) channels = std::min(channels * side(axis), Index{1} << 31);
    return side(3) > 1 ? ImageShape{side(2), side(3), channels, side(1)}
                       : ImageShape{side(1), side(2), channels};
  }

  /// By the affine, or else by the quaternion, or else as if its axes were upright.
  Place place() const {
    const bool has_affine = get(version.sform) > 0, has_quaternion = get(version.qform) > 0;
    const int unit = static_cast<int>(get(version.units)) & 7;
    const double millimetres = unit == 1 ? 1e3 : unit == 3 ? 1e-3 : 1;
    Place place{.is_of_scan = true, .is_stated = has_affine || has_quaternion};
    for (int i = 0; i < 3; ++i) {
      place.origin[i] = millimetres * (has_affine ? get(version.affine, 4 * i + 3)
                                                  : get(version.quaternion, 3 + i));
      for (int axis = 0; axis < 3; ++axis) {
        const double way = has_quaternion ? rotation(i, axis) : i == axis ? 1 : 0;
        place.steps[axis][i] =
            millimetres * (has_affine ? get(version.affine, 4 * i + axis)
                                      : way * std::abs(get(version.spacing, axis + 1)));
      }
    }
    for (int axis = 0; Place::Point& step : place.steps) {
      if (!std::isnormal(std::hypot(step[0], step[1], step[2]))) (step = {})[axis] = 1;
      ++axis;
    }
    if (side(3) == 1) std::ranges::rotate(place.steps, place.steps.begin() + 2);
    return place;
  }

  std::string bytes;
  Version version{};
  bool swapped = false;

 private:
  double rotation(int row, int column) const {
    const auto v = [&](int i) { return get(version.quaternion, i); };
    const double square = v(0) * v(0) + v(1) * v(1) + v(2) * v(2),
                 a = std::sqrt(std::max(0.0, 1 - square));
    const double rest = row == column
                            ? a * a - square
                            : ((row + 1) % 3 == column ? -2 : 2) * a * v(3 - row - column);
    return (2 * v(row) * v(column) + rest) * (column == 2 && get(version.spacing) < 0 ? -1 : 1);
  }
};

/// Calls `visit(first, step)` for the runs of a picture's values that follow each other in a file.
void for_each_run(const Header& header, Index channels,
                  const std::function<void(Index, Index)>& visit) {
  const Index ys = header.side(2), zs = header.side(3);
  for (Index c = 0; c < channels; ++c) {
    for (Index z = 0; z < zs; ++z) {
      for (Index y = 0; y < ys; ++y) visit((y * zs + z) * channels + c, ys * zs * channels);
    }
  }
}

Element element_of(const Header& header, const std::string& path) {
  const auto* found = std::ranges::find(kTypes, header.get(header.version.type),
                                        &std::pair<double, Element>::first);
  if (found == kTypes.end()) refuse("{} holds colours or complex numbers", path);
  return {found->second.kind, found->second.size, header.swapped};
}

/// Whole numbers that were scaled to fill an integer type come back up to half a `step` off.
void mend_labels(const Picture& mask, double step) {
  with_pixel_type(mask.form.type, [&]<class T>(T) {
    const auto is_label = [&](double value) {
      return std::abs(value - std::round(value)) <=
             std::min(0.51 * step, 0.05) + 1e-6 * std::abs(value);
    };
    if (!std::ranges::all_of(mask.values<T>(), is_label)) return;
    for (T& value : mask.values<T>()) value = static_cast<T>(std::round(value) + 0.0);
  });
}

Picture read_nifti(const std::string& path, Reading reading) {
  const Contents contents = Contents::of_file(path);
  ByteStream stream(contents);
  const Header header(stream, path);
  const Element element = element_of(header, path);
  const bool is_wide = element.size == 8 || (element.size == 4 && element.kind != Kind::real);
  Picture picture{
      .form = {header.shape(), reading == Reading::labels && is_wide ? Type::f64 : Type::f32},
      .place = header.place()};
  picture.check_size(path);
  const auto least = static_cast<double>(header.bytes.size() + 4);
  const double start = std::max(least, header.get(header.version.start));
  if (!(start + static_cast<double>(picture.form.shape.size() * element.size) <=
        contents.most_bytes))
    refuse("{} is cut short", path);
  if (reading == Reading::header) return picture;

  stream.skip(static_cast<std::size_t>(start) - header.bytes.size());
  picture.allocate(path);
  const double slope = header.get(header.version.slope),
               intercept = header.get(header.version.slope, 1);
  const bool is_scaled = slope != 0 && std::isfinite(slope);
  std::vector<double> run(header.side(1));
  std::vector<std::byte> stored(run.size() * element.size);
  for_each_run(header, picture.form.shape.channels, [&](Index first, Index step) {
    stream.read(stored);
    widen(stored, element, run);
    for (double& value : run) value = is_scaled ? value * slope + intercept : value;
    picture.set(first, step, run);
  });
  if (!contents.is_plain) stream.expect_end();  // for the checksum
  if (reading == Reading::labels && is_scaled && element.kind != Kind::real)
    mend_labels(picture, std::abs(slope));
  return picture;
}

/// The scan's header, so that the mask lies on it, but for what describes the values.
Header mask_header(const std::string& scan, Type type) {
  ByteStream stream(Contents::of_file(scan));
  Header header(stream, scan);
  const Version& v = header.version;
  const Element element{type >= Type::f32 ? Kind::real : Kind::natural, size_of(type)};
  header.set(v.type, 0,
             std::ranges::find(kTypes, element, &std::pair<double, Element>::second)->first);
  header.set(v.bits, 0, 8.0 * element.size);
  header.set(v.dims, 0, std::min(3.0, header.get(v.dims)));
  for (int axis = 4; axis < 8; ++axis) header.set(v.dims, axis, 1);
  header.set(v.intent, 0, 0);
  header.set(v.start, 0, static_cast<double>(v.bytes + 4));
  header.set(v.slope, 0, 1);
  header.set(v.slope, 1, 0);
  for (const int end : {0, 1}) header.set(v.display, end, 0);
  return header;
}

void write_nifti(const std::string& path, const Picture& mask, const std::string& like) {
  const Header header = mask_header(like, mask.form.type);
  const auto size = static_cast<Index>(size_of(mask.form.type));
  std::string file = header.bytes + std::string(4, 0);
  for_each_run(header, 1, [&, length = header.side(1)](Index first, Index step) {
    for (Index x = 0; x < length; ++x) {
      file.append(reinterpret_cast<const char*>(&mask.pixels[(first + x * step) * size]), size);
      if (header.swapped) std::reverse(file.end() - size, file.end());
    }
  });
  gzFile out = gzopen(path.c_str(), Contents::of_file(like).is_plain ? "wbeT" : "wbe");
  if (out == nullptr) cannot_write(path);
  const bool is_written = gzfwrite(file.data(), 1, file.size(), out) == file.size();
  if (gzclose(out) != Z_OK || !is_written) cannot_write(path);
}

}  // namespace

const PictureFormat kNifti{[](std::string_view start) { return version_in(start).has_value(); },
                           read_nifti, write_nifti, Type::f64, 1};

}  // namespace covey
