#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace covey {

/// The type of the values in a stored array.
struct Element {
  enum class Kind : std::uint8_t { boolean, natural, integer, real, text, other };

  Kind kind = Kind::other;
  std::size_t size = 1;  ///< in bytes; 1, 2, 4 or 8 for a number
  bool swapped = false;  ///< whether its byte order is not this machine's

  bool is_number() const { return kind < Kind::text; }
  bool operator==(const Element&) const = default;
};

/// Takes a long run of bytes, a piece at a time.
using Sink = std::function<void(std::span<const std::byte>)>;

/// How many bytes readers try to give a Sink at a time.
inline constexpr std::size_t kPieceBytes = 1 << 20;

/// An array in a file of any format, of which only the header has been read.
struct StoredArray {
  std::string name;    ///< within its file or folder, such as "train/images"
  std::string file;    ///< that holds its values
  std::string origin;  ///< what messages call it

  std::vector<std::size_t> dims;  ///< as the program that saved it showed them
  Element element;
  bool column_major = false;  ///< whether the first axis varies fastest
  bool from_matlab = false;
  std::string layout;  ///< of the images in it, where the format fixes that
  /// Where `file` holds exactly what `read` would give, so that it can be mapped instead.
  std::optional<std::size_t> offset;

  /// Refuses an array that cannot be read, or that claims more than its file holds. It must pass
  /// before `dims` is trusted. A file may hold such arrays, as long as nobody asks for them.
  std::function<void()> check = [] {};
  /// Whether parts of it were never written, and read as a fill value.
  std::function<bool()> has_gaps = [] { return false; };
  /// Gives all the numbers in their stored order, in pieces of whole elements.
  std::function<void(const Sink&)> read;
  /// Gives all the texts, in UTF-8.
  std::function<std::vector<std::string>()> read_texts;

  /// How many values it has, in a type that cannot overflow.
  double size() const;
  /// "(60000, 28, 28) uint8"
  std::string form() const;
};

/// Gives `take` all the values of an array of numbers, in their stored order.
void read_numbers(const StoredArray& array,
                  const std::function<void(std::span<const double>)>& take);

/// The array that `open` finds, under this name. If it refuses, so will the array's check.
StoredArray named_array(const std::string& name, const std::function<StoredArray()>& open);

}  // namespace covey
