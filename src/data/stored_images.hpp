#pragma once

#include "base/field.hpp"
#include "data/conversion.hpp"
#include "data/layout.hpp"

namespace covey {

/// The type that holds an array's values.
Type pixel_type(const Element& element);

/// Whether it holds integers whose type does not say what white is.
bool has_wide_integers(const StoredArray& array);

/// An array seen as images, before any pixel is read.
class StoredImages {
 public:
  /// The type must hold all the array's values.
  StoredImages(StoredArray array, Layout layout, Type type);

  /// The same, but converted to one form as they are read. It is told their present one.
  StoredImages converted(Conversion conversion) const;
  /// The same, but each keeps its size.
  StoredImages recoded(Conversion conversion) const;

  const StoredArray& array() const { return array_; }
  const Layout& layout() const { return layout_; }
  const Conversion& conversion() const { return conversion_; }
  const ImageForm& form() const { return conversion_.to; }
  Shape shape() const;
  Index count() const { return layout_.count(); }
  std::size_t bytes() const;
  /// Whether they differ in size, once they are converted. Their shape then encloses all.
  bool are_uneven() const { return array_.sizes && keeps_sizes_; }
  bool are_resized() const { return !keeps_sizes_; }
  /// A field like them, without its rows.
  Field outline() const;

  /// Whether the array's file holds, at its offset, exactly what `read` would give.
  bool can_be_mapped() const {
    return array_.offset && *array_.offset % size_of(form().type) == 0 && is_as_stored();
  }
  /// Whether `read` takes any range.
  bool has_rows() const;
  /// Whether it also keeps up with training that takes them one by one.
  bool is_quick() const;

  /// Gives images in order, channels last, in pieces of whole values. Refuses those that are not
  /// stored one by one and do not fit in memory.
  void read(Range images, const Sink& sink) const;
  bool has_boxes() const;
  /// Some of an image's pixels.
  void read_box(Index image, const Box& box, std::span<std::byte> bytes) const;

 private:
  /// The only image of an array, converted as these are.
  StoredImages single(const StoredArray& row) const;
  Layout layout_of(Index image) const;
  bool is_as_stored() const;
  bool lie_one_by_one() const;
  /// Before their conversion, some whole ones at a time.
  void read_arranged(Range images, const Sink& sink) const;
  void read_stored(Range images, const Sink& sink) const;

  StoredArray array_;
  Layout layout_;
  Conversion conversion_;
  bool keeps_sizes_ = true;
};

}  // namespace covey
