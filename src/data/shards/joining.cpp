#include "data/shards/joining.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <numeric>
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/uneven.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;
using Paths = std::vector<std::string>;

/// With its last axis varying fastest, for which it may have to be read whole.
StoredArray in_row_order(StoredArray array) {
  if (!std::exchange(array.column_major, false) || array.dims.size() < 2) return array;
  const auto read = [read_stored = array.read, dims = array.dims, size = array.element.size,
                     count = static_cast<std::size_t>(array.size())](const Sink& sink) {
    std::vector<std::byte> ordered(count * size);
    std::size_t stored = 0;
    read_stored([&](std::span<const std::byte> piece) {
      for (std::size_t at = 0; at < piece.size(); at += size) {
        std::size_t place = 0, rest = stored++;
        for (const std::size_t dim : dims)
          place = place * dim + std::exchange(rest, rest / dim) % dim;
        std::copy_n(&piece[at], size, &ordered[place * size]);
      }
    });
    sink(ordered);
  };
  return {.name = array.name,
          .file = array.file,
          .origin = array.origin,
          .dims = array.dims,
          .element = array.element,
          .check = array.check,
          .has_gaps = array.has_gaps,
          .more_files = array.more_files,
          .read = read,
          .read_texts = array.read_texts,
          .is_rescaled = array.is_rescaled};
}

StoredArray array_in(const std::string& path, const std::vector<StoredArray>& arrays,
                     const std::string& name) {
  const auto found = std::ranges::find(arrays, name, &StoredArray::name);
  if (found == arrays.end()) refuse("{} lacks the array '{}' of the files beside it", path, name);
  found->check();
  return in_row_order(*found);
}

/// Reads rows from the files that have them, of which it keeps a few open. One thread at a time may
/// call it.
class PartReader {
 public:
  PartReader(StoredArray whole, std::shared_ptr<const Paths> paths,
             std::vector<Joining::Part> parts)
      : whole_(std::move(whole)), paths_(std::move(paths)), parts_(std::move(parts)) {}

  void read(Range rows, const Sink& sink) {
    for (Index row = rows.begin; row < rows.end;) {
      const std::size_t part = part_with(row);
      const Range own = rows_of(part);
      const Index end = std::min(rows.end, own.end);
      read_part(opened(part), {row - own.begin, end - own.begin}, own.size(), sink);
      row = end;
    }
  }

  /// Only if all parts have boxes.
  void read_box(Index row, const Box& box, std::span<std::byte> bytes) {
    const std::size_t part = part_with(row);
    const StoredArray& array = opened(part);
    if (array.dims.size() < whole_.dims.size()) return read_box_of_sample(array, box, bytes);
    array.read_box(row - parts_[part].first_row, box, bytes);
  }

  void expect(Index row) {
    const std::size_t part = part_with(row);
    if (parts_[part].offset) opened(part).expect_row(row - parts_[part].first_row);
  }

 private:
  std::size_t part_with(Index row) const {
    return std::ranges::upper_bound(parts_, row, {}, &Joining::Part::first_row) - parts_.begin() -
           1;
  }

  Range rows_of(std::size_t part) const {
    return {parts_[part].first_row,
            part + 1 < parts_.size() ? parts_[part + 1].first_row : whole_.rows()};
  }

  const StoredArray& opened(std::size_t part) {
    auto& [which, array] = open_[part % open_.size()];
    if (which == part) return array;
    const std::string& path = (*paths_)[part];
    StoredArray next{.file = path, .origin = path, .dims = whole_.dims, .element = whole_.element};
    const Range rows = rows_of(part);
    Sizes sizes;
    for (Index row = rows.begin; whole_.sizes && row < rows.end; ++row)
      sizes.add(whole_.dims_of(row));
    whole_.sizes ? next.take_sizes(std::move(sizes)) : void(next.dims.front() = rows.size());
    if (parts_[part].offset) {
      next.offset = *parts_[part].offset;
      read_in_place(next);
    } else {
      const double size = next.size();
      next = array_in(path, open_arrays(path), whole_.name);
      if (next.size() != size || next.element != whole_.element)
        refuse("{} has changed since it was opened", path);
    }
    which = part;
    return array = std::move(next);
  }

  static void read_part(const StoredArray& array, Range rows, Index count, const Sink& sink) {
    if (rows.size() == count) return array.read(sink);
    if (array.read_rows) return array.read_rows(rows, sink);
    const Index each =
        static_cast<Index>(array.size()) / count * static_cast<Index>(array.element.size);
    Index at = 0;
    array.read([&](std::span<const std::byte> piece) {
      const auto within = [&](Index row) {
        return std::clamp<Index>(row * each - at, 0, std::ssize(piece));
      };
      const std::span wanted = piece.first(within(rows.end)).subspan(within(rows.begin));
      if (!wanted.empty()) sink(wanted);
      at += std::ssize(piece);
    });
  }

  StoredArray whole_;
  std::shared_ptr<const Paths> paths_;
  std::vector<Joining::Part> parts_;
  std::array<std::pair<std::optional<std::size_t>, StoredArray>, 16> open_;
};

}  // namespace

Joining::Joining(const StoredArray& first, bool is_single, bool holds_inputs)
    : outline_{.name = first.name,
               .file = first.file,
               .origin = first.origin,
               .dims = first.dims,
               .element = first.element,
               .layout = first.layout,
               .is_coordinate = first.is_coordinate},
      is_single_(is_single),
      holds_inputs_(holds_inputs),
      is_common_(role_of(first.name) == Role::class_names || is_of_whole_file(first.name)) {}

std::vector<std::size_t> Joining::sample_dims(const StoredArray& array) const {
  return {array.dims.begin() + (is_single_ || array.dims.empty() ? 0 : 1), array.dims.end()};
}

bool Joining::is_gathered() const {
  constexpr double kFew = 16;
  return outline_.element.kind == Kind::text ||
         (!holds_inputs_ && StoredArray{.dims = sample_dims(outline_)}.size() <= kFew);
}

Json Joining::part_in(const std::string& path, const std::vector<StoredArray>& arrays) const {
  try {
    const StoredArray array = array_in(path, arrays, name());
    const bool is_text = outline_.element.kind == Kind::text;
    const bool has_the_type = is_text ? array.element.kind == Kind::text
                              : is_gathered()
                                  ? array.element.is_number()
                                  : array.element == outline_.element && array.element.is_number();
    const std::vector<std::size_t> dims = sample_dims(array), usual = sample_dims(outline_);
    if (has_the_type && (dims == usual || (!is_gathered() && dims.size() == usual.size())))
      return sound_part(array);
    refuse("{} is {}, but {} is {}; the samples of all files must be alike", array.origin,
           array.form(), outline_.origin, outline_.form());
  } catch (const Error& error) {
    return Json::object({{"problem", error.what()}});
  }
}

Json Joining::sound_part(const StoredArray& array) const {
  const auto list = [](const auto& items) { return Json::array({items.begin(), items.end()}); };
  const Json part = Json::object({{"rows", is_single_ ? 1 : array.rows()},
                                  {"origin", array.origin},
                                  {"gaps", array.has_gaps()},
                                  {"rescaled", array.is_rescaled}});
  if (array.element.kind == Kind::text)
    return part.with(Json::object({{"texts", list(array.read_texts())}}));
  if (is_gathered()) return part.with(Json::object({{"numbers", list(all_numbers(array))}}));
  const bool is_in_own_file = array.origin.starts_with(array.file);
  std::vector<Json> sides;  // of each row, or one for all
  for (Index row = 0; array.sizes && row < array.rows(); ++row)
    sides.push_back(list(array.dims_of(row)));
  if (sides.empty()) sides.push_back(list(sample_dims(array)));
  return part.with(Json::object({{"files", list(array.files())},
                                 {"sides", Json::array(sides)},
                                 {"offset", is_in_own_file ? array.offset : std::nullopt},
                                 {"grain", is_single_        ? 1
                                           : array.read_rows ? array.grain
                                                             : array.rows()},
                                 {"boxes", array.read_box != nullptr},
                                 {"slow", array.is_slow}}));
}

void Joining::add(const Json& part, const Json& inputs) {
  if (problem_.empty()) problem_ = part.text_at("problem").value_or("");
  if (!problem_.empty()) return;
  if (const auto samples = inputs.integer_at("rows");
      samples && !is_common_ && !holds_inputs_ && part.integer_at("rows") != samples) {
    problem_ = fmt::format("{} has {} for the {} of {}", *part.text_at("origin"),
                           counted(*part.integer_at("rows"), "row"), counted(*samples, "sample"),
                           *inputs.text_at("origin"));
    return;
  }
  std::vector<std::string> texts;
  std::vector<double> numbers;
  for (const Json& text : part.at("texts").items()) texts.push_back(*text.string());
  for (const Json& number : part.at("numbers").items())
    numbers.push_back(number.number().value_or(NAN));
  if (is_common_ && rows_ > 0) {
    if (texts == texts_ && numbers == numbers_) return;
    problem_ = fmt::format("{} differs from {}", *part.text_at("origin"), outline_.origin);
  }
  std::ranges::move(texts, std::back_inserter(texts_));
  numbers_.insert(numbers_.end(), numbers.begin(), numbers.end());
  for (const Json& file : part.at("files").items()) files_.push_back(*file.string());
  if (!is_gathered()) add_place(part);
  rows_ += *part.integer_at("rows");
  has_boxes_ &= part.integer_at("boxes") == 1;
  has_gaps_ |= part.integer_at("gaps") == 1;
  outline_.grain = std::max(outline_.grain, part.integer_at("grain").value_or(1));
  outline_.is_slow |= part.integer_at("slow") == 1;
  outline_.is_rescaled |= part.integer_at("rescaled") == 1;
}

void Joining::add_place(const Json& part) {
  constexpr double kMostValues = 1 << 28;
  parts_.push_back({rows_, part.integer_at("offset")});
  const std::vector<Json> all = part.at("sides").items();
  for (const Json& listed : all) {
    std::vector<double> sides;
    for (const Json& side : listed.items()) sides.push_back(side.number().value_or(0));
    if (sides.size() > 4 ||
        std::reduce(sides.begin(), sides.end(), 1.0, std::multiplies()) > kMostValues) {
      problem_ = fmt::format("the samples of {} are too large, or have too many axes",
                             *part.text_at("origin"));
      return;
    }
    auto& [shape, rows] =
        runs_.emplace_back(Shape{}, all.size() > 1 ? 1 : *part.integer_at("rows"));
    for (const double side : sides) shape.append(static_cast<Index>(side));
  }
}

StoredArray Joining::joined(const std::shared_ptr<const Paths>& paths) {
  if (!problem_.empty()) refuse("{}", problem_);
  StoredArray whole = outline_;
  whole.origin = fmt::format("{} ({})",
                             paths->size() == 1 ? paths->front()
                                                : fmt::format("{} and {} more", paths->front(),
                                                              with_commas(std::ssize(*paths) - 1)),
                             name());
  whole.dims = sample_dims(outline_);
  whole.dims.insert(whole.dims.begin(), rows_);
  if (whole.element.kind == Kind::text)
    return array_of_texts(name(), whole.origin, std::move(texts_));
  if (is_gathered()) {
    whole = array_of_numbers(name(), whole.origin, numbers_, whole.dims);
    whole.is_coordinate = outline_.is_coordinate;
  } else {
    if (std::ranges::adjacent_find(runs_, std::not_equal_to(), &Run::first) != runs_.end()) {
      Sizes sizes;
      for (const auto& [shape, rows] : runs_) {
        for (Index row = 0; row < rows; ++row) sizes.add(shape);
      }
      whole.take_sizes(std::move(sizes));
    }

    const auto reader = std::make_shared<PartReader>(whole, paths, std::move(parts_));
    whole.read_by([reader](Range rows, const Sink& sink) { reader->read(rows, sink); });
    whole.expect_row = [reader](Index row) { reader->expect(row); };
    if (has_boxes_) whole.read_box = std::bind_front(&PartReader::read_box, reader);
  }
  whole.has_gaps = [has_gaps = has_gaps_] { return has_gaps; };
  whole.more_files = [files = std::make_shared<const Paths>(std::move(files_))] { return *files; };
  return whole;
}

}  // namespace covey
