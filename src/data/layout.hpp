#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/image_shape.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/framing.hpp"
#include "data/model_clues.hpp"

namespace covey {

struct Axis {
  char letter = 'n';  ///< n for samples, d for depth, h for height, w for width, c for channels
  Index size = 0;

  bool operator==(const Axis&) const = default;
};

/// How an array holds samples. The length of a series is its width.
struct Layout {
  static constexpr Index kMostImages = (Index{1} << 31) - 1;
  static constexpr Index kMostValues = Index{1} << 28;  ///< in one image

  std::string name;        ///< as --layout takes it
  std::vector<Axis> axes;  ///< those longer than 1, in stored order: the last varies fastest
  int spatial_axes = 2;
  std::string doubt;  ///< a warning, if another layout would fit as well

  Index size(char letter) const;
  Index count() const { return size('n'); }
  ImageShape image() const { return {size('h'), size('w'), size('c'), size('d')}; }
  Shape shape() const { return shape_of(image(), spatial_axes); }
};

/// What is known besides the array itself.
struct LayoutClues {
  std::string given;                    ///< by --layout
  const StoredArray* labels = nullptr;  ///< which are as many as the images
  ModelClues model;
  bool is_canonical = false;  ///< whether the file's names promise channels last
  std::string as_trained;     ///< the --layout that the model was trained with
};

/// The layout of an array of any number of axes that has its channels last.
constexpr std::string_view kChannelsLast = "n...c";

/// The value of --layout in its plain spelling. Refuses one that makes no sense.
std::string checked_layout(const std::string& text);

/// How many axes a layout has.
std::size_t axis_count(const std::string& layout);

/// Refuses an array that holds no images, is past the limits, or could be read in several ways.
Layout find_layout(const StoredArray& images, const LayoutClues& clues);

/// That of one row of an array whose rows differ in size, as `row_in_memory` gives it. Refuses one
/// with other channels.
Layout layout_of_row(const StoredArray& row, const Layout& all);

/// Of an array with a number or a row for each sample. Refuses one that is empty or too large.
Layout layout_of_table(const StoredArray& table);

/// How `targets` hold a number or some for each pixel of the images, if they do. Their channels may
/// be missing, or lie at either end.
std::optional<Layout> layout_of_maps(const StoredArray& targets, const Layout& images);

/// The same for maps with these sides, which need not be the images'.
std::optional<Layout> layout_of_maps(const StoredArray& targets, const Layout& images,
                                     const Shape& sides);
/// How they hold a number or a row for each of so many samples, if they do.
std::optional<Layout> layout_of_rows(const StoredArray& targets, Index count);

}  // namespace covey
