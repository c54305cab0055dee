#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <memory>
#include "base/box.hpp"
#include "base/index.hpp"
#include "base/sizes.hpp"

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

/// One that puts the pieces into `bytes`, one after the other.
Sink filling(std::span<std::byte> bytes);

/// How many bytes readers try to give a Sink at a time.
inline constexpr std::size_t kPieceBytes = 1 << 20;

/// An array in a file of any format, of which only the header has been read.
struct StoredArray {
  std::string name;    ///< within its file or folder, such as "train/images"
  std::string file;    ///< that holds its values
  std::string origin;  ///< what messages call it
  std::string recipe;  ///< what else decides its values, if they are made of other files

  std::vector<std::size_t> dims;  ///< as the program that saved it showed them
  Element element;
  bool column_major = false;  ///< whether the first axis varies fastest
  bool from_matlab = false;
  std::string layout;        ///< of the images in it, where the format fixes that
  std::string usual_layout;  ///< where it only suggests one
  /// Where `file` holds exactly what `read` would give, so that it can be mapped instead.
  std::optional<std::size_t> offset;

  /// Refuses an array that cannot be read, or that claims more than its file holds. It must pass
  /// before `dims` is trusted. A file may hold such arrays, as long as nobody asks for them.
  std::function<void()> check = [] {};
  /// Whether parts of it were never written, and read as a fill value.
  std::function<bool()> has_gaps = [] { return false; };
  /// Those that it draws on besides `file`.
  std::function<std::vector<std::string>()> more_files = [] { return std::vector<std::string>(); };
  /// Gives all the numbers in their stored order, in pieces of whole elements.
  std::function<void(const Sink&)> read;
  /// Gives all the texts, in UTF-8.
  std::function<std::vector<std::string>()> read_texts;

  /// Gives the numbers of some of its `rows`. Null if it can only be read from its start.
  std::function<void(Range, const Sink&)> read_rows;
  /// Lets the system start to fetch a row.
  std::function<void(Index)> expect_row = [](Index /*row*/) {};
  Index grain = 1;       ///< how many rows are decoded to get at one of them
  bool is_slow = false;  ///< whether even one takes too long to keep up with training
  /// Gives a part of a row. Null if it has only whole ones.
  std::function<void(Index row, const Box&, std::span<std::byte>)> read_box;

  /// The dims of each row, if they differ. `dims` then encloses them.
  std::shared_ptr<const Sizes> sizes;
  bool is_coordinate = false;  ///< whether it only labels an axis of other arrays
  bool is_rescaled = false;    ///< whether its file holds the values divided or shifted

  /// All that its values come from.
  std::vector<std::string> files() const;
  /// The length of the axis that varies slowest.
  Index rows() const;
  /// Of an array in C order, as is the next.
  Shape dims_of(Index row) const;
  /// How many values the rows before it have.
  Index start_of(Index row) const;
  /// Gives it rows of these dims.
  void take_sizes(Sizes all);
  /// Sets `read_rows`, and `read` with it.
  void read_by(std::function<void(Range, const Sink&)> reader);

  /// How many values it has, in a type that cannot overflow.
  double size() const;
  /// "(60000, 28, 28) uint8"
  std::string form() const;
};

/// Converts values of this type.
void widen(std::span<const std::byte> bytes, const Element& element, std::span<double> numbers);

/// A Sink that passes values of this type on as numbers.
Sink numbers_sink(const Element& element, std::function<void(std::span<const double>)> take);

/// Gives `take` all the values of an array of numbers, in their stored order.
void read_numbers(const StoredArray& array,
                  const std::function<void(std::span<const double>)>& take);

/// All of them at once.
std::vector<double> all_numbers(const StoredArray& array);

/// An array that is in memory already. It has integers if its values are whole.
StoredArray array_of_numbers(const std::string& name, const std::string& origin,
                             const std::vector<double>& values, std::vector<std::size_t> dims);
StoredArray array_of_texts(const std::string& name, const std::string& origin,
                           std::vector<std::string> texts);

/// The array that `open` finds, under this name. If it refuses, so will the array's check.
StoredArray named_array(const std::string& name, const std::function<StoredArray()>& open);

}  // namespace covey
