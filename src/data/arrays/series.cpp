// Series as text. In the UCR archive's form each row is a label and then the values. A .ts file has
// lines that begin with @, and then a row for each sample: its channels and its label with colons
// between them, and commas between the values.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <set>
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "data/tables/records.hpp"

namespace covey {
namespace {

struct Series {
  std::string place;  ///< in the file
  std::optional<std::string> label;
  std::size_t channels = 1;
  std::vector<float> values;  ///< one channel after the other

  std::size_t length() const { return values.size() / channels; }

  void add(std::span<const std::string> cells) {
    for (const std::string& cell : cells) {
      const double value = number_in(cell).value_or(NAN);
      if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
        refuse("{} has '{}' where a number should be; series must have one length and no gaps",
               place, cell);
      }
      values.push_back(static_cast<float>(value));
    }
  }
};
using Take = std::function<void(const Series&)>;

/// Refuses any other table, whose first column would be taken for labels.
void check_heading(const Cells& heading, const std::string& path) {
  constexpr std::array kWords{"label", "labels", "class", "y", "target"};
  if (heading.size() > 2 && std::ranges::count(kWords, lowercase(heading.front())) > 0) return;
  refuse(
      "{0} is text, but its rows are not a label and then a series of numbers. If it is a table "
      "that names files, run: covey pack {0} --files COLUMN --labels COLUMN --out FILE.h5",
      path);
}

/// As pandas heads columns that have no names.
bool counts_columns(std::span<const std::string> cells) {
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (cells[column] != std::to_string(column)) return false;
  }
  return true;
}

void read_rows(const std::string& path, const Take& take) {
  Records records(path, ' ');
  std::optional<Cells> cells = records.next();
  const auto is_word = [](const std::string& cell) { return !number_in(cell); };
  if (cells && cells->size() > 2 && counts_columns(*cells)) {
    cells = records.next();
  } else if (cells && (cells->size() < 3 || is_word((*cells)[1]) || cells->front().empty() ||
                       lowercase(cells->front()) == "label")) {
    check_heading(*cells, path);
    cells = records.next();
  }
  for (; cells; cells = records.next()) {
    Series series{records.place(), cells->front()};
    series.add(std::span(*cells).subspan(1));
    take(series);
  }
}

Series ts_row(std::string_view line, bool has_label, const std::string& place) {
  Series series{.place = place, .channels = 0};
  if (has_label) {
    const std::size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) refuse("{} has no label after a colon", place);
    series.label = trimmed(line.substr(colon + 1));
    line = line.substr(0, colon);
  }
  for (std::size_t at = 0, length = 0; at <= line.size(); ++at) {
    const std::size_t end = std::min(line.size(), line.find(':', at));
    series.add(split_list(line.substr(at, end - at)));
    if (++series.channels == 1) length = series.values.size();
    if (series.values.size() != length * series.channels) {
      refuse("{}: the channels differ in length", place);
    }
    at = end;
  }
  return series;
}

void read_ts(const std::string& path, const Take& take) {
  Lines lines(path);
  bool has_label = false;
  while (const std::optional<std::string> whole = lines.next()) {
    const std::string_view line = trimmed(*whole);
    if (line.empty() || line.starts_with('#') || line.starts_with('%')) continue;
    if (!line.starts_with('@')) {
      take(ts_row(line, has_label, lines.place()));
      continue;
    }
    const std::string tag = lowercase(line);
    has_label |= tag.starts_with("@classlabel true") || tag.starts_with("@targetlabel true");
    if (tag.starts_with("@timestamps true") || tag.starts_with("@relation")) {
      refuse("{} has time stamps or is an ARFF file; Covey reads .ts files without them", path);
    }
  }
}

bool is_ts(const std::string& path) {
  Lines lines(path);
  while (const std::optional<std::string> line = lines.next()) {
    if (trimmed(*line).empty() || line->starts_with('#') || line->starts_with('%')) continue;
    return trimmed(*line).starts_with('@');
  }
  return false;
}

/// Sees whether the last column of a table without headings looks more like labels than the first.
class Ends {
 public:
  void add(const Series& row) {
    if (row.values.size() < 2) return;
    const double label = number_in(row.label.value_or("")).value_or(NAN);
    has_words_ |= std::isnan(label);
    const std::array<double, 3> cells{label, row.values.end()[-2], row.values.back()};
    for (std::size_t i = 0; i < cells.size() && !has_words_; ++i) {
      are_whole_[i] &= cells[i] == std::floor(cells[i]);
      if (distinct_[i].size() < kMost) distinct_[i].insert(cells[i]);
    }
  }

  bool has_labels_last() const {
    const std::size_t first = distinct_[0].size(), before = distinct_[1].size(),
                      last = distinct_[2].size();
    const bool stands_out = last > 1 && last < first && 2 * last <= before;
    return !has_words_ && last > 0 && are_whole_[2] && (!are_whole_[0] || stands_out);
  }

 private:
  static constexpr std::size_t kMost = 4096;

  /// Of the first column, and of the last two.
  std::array<std::set<double>, 3> distinct_;
  std::array<bool, 3> are_whole_{true, true, true};
  bool has_words_ = false;
};

bool names_first_column(const std::string& path) {
  const std::optional<Cells> first = Records(path, ' ').next();
  return first && !first->front().empty() && !number_in(first->front());
}

StoredArray labels_of(std::vector<std::string> texts, const std::string& name,
                      const std::string& path) {
  std::vector<double> numbers;
  for (const std::string& text : texts) {
    const std::optional<double> number = number_in(text);
    if (!number) return array_of_texts(name, path, std::move(texts));
    numbers.push_back(*number);
  }
  return array_of_numbers(name, path, numbers, {numbers.size()});
}

}  // namespace

std::vector<StoredArray> open_series(const std::string& path, const std::string& prefix) {
  const auto read = is_ts(path) ? read_ts : read_rows;
  Series first;
  const auto check = [](const Series& one, const Series& usual) {
    if (one.channels == usual.channels && one.length() == usual.length() && one.length() > 0)
      return;
    refuse("{} has {}x{} values, but {} has {}x{}; series must have one length", one.place,
           one.length(), one.channels, usual.place, usual.length(), usual.channels);
  };
  std::size_t count = 0;
  std::vector<std::string> labels;
  Ends ends;
  read(path, [&](const Series& series) {
    if (count++ == 0) first = series;
    check(series, first);
    if (series.label) labels.push_back(*series.label);
    ends.add(series);
  });
  if (count == 0) refuse("{} has no series", path);

  std::vector<StoredArray> arrays{{.name = prefix + "images",
                                   .file = path,
                                   .origin = path,
                                   .dims = {count, first.channels, first.length()},
                                   .element = {Element::Kind::real, sizeof(float)},
                                   .usual_layout = first.channels == 1 ? "nl" : "ncl"}};
  if (first.channels == 1) arrays[0].dims = {count, first.length()};
  arrays[0].read = [=](const Sink& sink) {
    std::size_t given = 0;
    read(path, [&](const Series& series) {
      check(series, first);
      if (++given <= count) sink(std::as_bytes(std::span(series.values)));
    });
    if (given != count) refuse("{} changed while it was read", path);
  };
  if (labels.empty()) return arrays;
  arrays.push_back(labels_of(std::move(labels), prefix + "labels", path));
  if (read == read_rows && ends.has_labels_last() && !names_first_column(path)) {
    refuse(
        "the last column of {} looks more like labels than the first. If it holds them, move it to "
        "the front; if the first does, add a row of headings that begins with 'label'",
        path);
  }
  return arrays;
}

}  // namespace covey
