#include "data/source.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

void StoredImages::set_dims(std::span<const std::size_t> dims, const std::string& origin) {
  if (dims.size() != 3 && dims.size() != 4) {
    refuse("{}: the images have the shape ({}), not (samples, height, width, channels)", origin,
           fmt::join(dims, ", "));
  }
  double values = 1;
  for (const std::size_t side : dims.subspan(1)) values *= static_cast<double>(side);
  if (dims[0] == 0 || values == 0) refuse("{} holds no images", origin);
  if (dims[0] > kMaxCount || values > kMaxValues) {
    refuse("{}: the shape ({}) is past the limit of {} images of {} values", origin,
           fmt::join(dims, ", "), with_commas(kMaxCount), with_commas(kMaxValues));
  }
  count = static_cast<Index>(dims[0]);
  shape = {static_cast<Index>(dims[1]), static_cast<Index>(dims[2]),
           dims.size() == 4 ? static_cast<Index>(dims[3]) : 1};
}

std::string split_name(const std::string& path, const std::string& split) {
  return split == "root" ? path : fmt::format("{} ({})", path, split);
}

}  // namespace covey
