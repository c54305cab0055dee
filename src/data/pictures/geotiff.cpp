#include "data/pictures/geotiff.hpp"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <span>

namespace covey {
namespace {

constexpr std::uint32_t kPixelScale = 33550, kTiePoints = 33922, kTransformation = 34264,
                        kKeys = 34735, kKeyNumbers = 34736, kKeyTexts = 34737, kNodata = 42113;

/// The values of a tag, which belong to its file.
struct Values {
  TIFFDataType type = TIFF_NOTYPE;
  std::uint32_t count = 0;
  const void* data = nullptr;
};

// Whether a tag comes with its count, and in how many bytes, depends on whether libtiff knows it.
Values values_of(const Tiff& tiff, std::uint32_t tag) {
  const TIFFField* field = TIFFFindField(tiff.get(), tag, TIFF_ANY);
  if (field == nullptr) return {};
  Values values{TIFFFieldDataType(field)};
  if (TIFFFieldPassCount(field) == 0) {
    if (values.type == TIFF_ASCII) values.data = tiff.field<const char*>(tag, nullptr);
    if (values.data != nullptr)
      values.count = std::strlen(static_cast<const char*>(values.data)) + 1;
  } else if (std::uint16_t few = 0; TIFFFieldSetGetCountSize(field) == sizeof few) {
    TIFFGetField(tiff.get(), tag, &few, &values.data);
    values.count = few;
  } else {
    TIFFGetField(tiff.get(), tag, &values.count, &values.data);
  }
  return values;
}

std::span<const double> numbers_of(const Tiff& tiff, std::uint32_t tag) {
  const auto [type, count, data] = values_of(tiff, tag);
  return {static_cast<const double*>(data), type == TIFF_DOUBLE ? count : 0};
}

}  // namespace

std::optional<Place> place_on_earth(const Tiff& tiff) {
  const std::span matrix = numbers_of(tiff, kTransformation), scale = numbers_of(tiff, kPixelScale),
                  tie = numbers_of(tiff, kTiePoints);
  if (matrix.size() == 16)
    return Place{{matrix[3], matrix[7]},
                 {{{0, 0, 1}, {matrix[1], matrix[5]}, {matrix[0], matrix[4]}}}};
  if (tie.size() < 6) return std::nullopt;
  if (scale.size() < 2) return Place{.is_stated = false};  // it has only some control points
  return Place{{tie[3] - tie[0] * scale[0], tie[4] + tie[1] * scale[1]},
               {{{0, 0, 1}, {0, -scale[1]}, {scale[0], 0}}}};
}

std::optional<double> nodata_of(const Tiff& tiff) {
  const auto [type, count, data] = values_of(tiff, kNodata);
  if (type != TIFF_ASCII || count == 0) return std::nullopt;
  const std::string text(static_cast<const char*>(data), count);
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

void copy_geography(const Tiff& from, const Tiff& to) {
  static std::array name{'G', 'e', 'o', '\0'};
  for (const std::uint32_t tag :
       {kPixelScale, kTiePoints, kTransformation, kKeys, kKeyNumbers, kKeyTexts}) {
    const auto [type, count, data] = values_of(from, tag);
    if (count == 0) continue;
    const TIFFFieldInfo info{tag, TIFF_VARIABLE2, TIFF_VARIABLE2, type, FIELD_CUSTOM, 1,
                             1,   name.data()};
    TIFFMergeFieldInfo(to.get(), &info, 1);
    const TIFFField* field = TIFFFindField(to.get(), tag, TIFF_ANY);
    if (TIFFFieldDataType(field) != type) continue;
    TIFFFieldPassCount(field) != 0 ? TIFFSetField(to.get(), tag, count, data)
                                   : TIFFSetField(to.get(), tag, data);
  }
}

}  // namespace covey
