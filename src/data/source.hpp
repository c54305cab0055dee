#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/type.hpp"
#include "data/classes.hpp"

namespace covey {

/// One split's images as a file offers them, before any pixel is read.
struct StoredImages {
  static constexpr Index kMaxCount = (Index{1} << 31) - 1;
  static constexpr Index kMaxValues = Index{1} << 28;  ///< in one image

  Index count = 0;
  Shape shape;
  Type type = Type::u8;  ///< what `read` gives: u8, u16, f32 or f64
  /// Where the source holds exactly what `read` would give, so that it can be mapped instead.
  std::optional<std::size_t> offset;
  /// Decodes all the images in NHWC order.
  std::function<void(std::span<std::byte>)> read;

  /// Sets the count and shape from (N, H, W) or (N, H, W, C). Refuses others, and those past the
  /// limits.
  void set_dims(std::span<const std::size_t> dims, const std::string& origin);
  std::size_t bytes() const {
    return static_cast<std::size_t>(count * shape.size()) * size_of(type);
  }
};

/// A data set in one of the formats that Covey reads.
class Source {
 public:
  virtual ~Source() = default;

  /// Those of "train", "val", "test" and "root" that it has.
  virtual std::vector<std::string> splits() const = 0;
  /// With `any_range`, integers need not lie in 0 to 255.
  virtual StoredImages images(const std::string& split, bool any_range) const = 0;
  /// Nothing if the split has no labels.
  virtual std::optional<Labels> labels(const std::string& split) const = 0;
};

std::unique_ptr<Source> open_hdf5_source(const std::string& path);
std::unique_ptr<Source> open_idx_source(const std::string& folder);

/// A split as messages call it.
std::string split_name(const std::string& path, const std::string& split);

}  // namespace covey
