#pragma once

#include <limits>

#include "data/image_form.hpp"
#include "data/layout.hpp"

namespace covey {

/// What a look at every pixel has found. Only floats need one.
struct PixelReview {
  static constexpr Index kNone = std::numeric_limits<std::int32_t>::max();

  double largest = 0;              ///< in magnitude
  Index first_not_finite = kNone;  ///< an image

  /// Looks at some whole images, of which the first has the index `first`.
  void add(std::span<const std::byte> pixels, const ImageForm& form, Index first);
  /// Refuses NaN and infinity. The noun is what a value is called.
  void check(const std::string& origin, std::string_view noun = "pixel") const;
};

/// The type that an array's pixels are held in. With `any_range`, integers need not lie in 0 to
/// 255.
Type pixel_type(const Element& element, bool any_range);

/// An array seen as images, before any pixel is read. The arrays must outlive it.
class StoredImages {
 public:
  /// `labels` may be null.
  StoredImages(const StoredArray& array, const StoredArray* labels, Layout layout, Type type);

  const StoredArray& array() const { return *array_; }
  const Layout& layout() const { return layout_; }
  const ImageForm& form() const { return form_; }
  Index count() const { return layout_.count(); }
  std::size_t bytes() const { return static_cast<std::size_t>(count()) * form_.bytes(); }

  /// Whether the array's file holds, at its offset, exactly what `read` would give.
  bool can_be_mapped() const;
  /// The memory that `read` takes. It is all the images' if they are not stored one by one.
  std::size_t buffer_bytes() const;
  /// Gives all the images in order, channels last, some whole ones at a time.
  void read(const Sink& sink) const;

  /// Warnings that they or their labels have gaps, and that the layout or, unless the user gave
  /// one, the scale may not be what was meant.
  std::vector<std::string> doubts(const PixelReview& review, bool has_scale) const;

 private:
  const StoredArray* array_;
  const StoredArray* labels_;
  Layout layout_;
  ImageForm form_;
};

/// Refuses to hold more than this node's memory.
void check_fits_memory(std::size_t bytes, const std::string& origin, std::string_view remedy);

}  // namespace covey
