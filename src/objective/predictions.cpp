#include "objective/predictions.hpp"

#include <filesystem>
#include <map>
#include <utility>
#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/npy.hpp"
#include "base/partial_file.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "data/arrays/uneven.hpp"
#include "hdf5/bundle_sets.hpp"
#include "hdf5/outline.hpp"

namespace covey {
namespace {

constexpr std::string_view kKind = "predictions";

bool is_csv(const std::string& path) { return lowercase(path).ends_with(".csv"); }
bool is_npy(const std::string& path) { return lowercase(path).ends_with(".npy"); }

using Trained = std::vector<Outputs::Trained>;

std::span<const std::byte> bytes_in(const std::string& text) {
  return std::as_bytes(std::span(text));
}

std::string shapes_file_of(const std::string& path) {
  return without_ending(path) + kShapesEnding + ".npy";
}

/// The headings of a table, each after `prefix`.
std::string prefixed(const std::string& prefix, const std::string& headings) {
  if (prefix.empty()) return headings;
  std::vector<std::string> names(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < headings.size(); ++i) {
    if (headings[i] == '"') is_quoted = !is_quoted;
    if (headings[i] == ',' && !is_quoted) {
      names.emplace_back();
    } else if (headings[i] != '"' || (is_quoted && i > 0 && headings[i - 1] == '"')) {
      names.back() += headings[i];
    }
  }
  return csv_headings(prefix, names);
}

class TableFile final : public PredictionFile {
 public:
  TableFile(const std::string& path, Trained outputs, PredictedSamples samples)
      : outputs_(std::move(outputs)),
        samples_(std::move(samples)),
        file_(path, 0),
        text_(headings()) {}

  void put(Index sample, const Prediction& prediction) override {
    constexpr std::size_t kMostUnwritten = 1 << 16;
    early_[sample] = line_of(sample, prediction);
    while (const auto line = early_.extract(next_)) {
      text_ += line.mapped();
      ++next_;
    }
    if (text_.size() > kMostUnwritten) flush();
  }

  void commit() override {
    flush();
    file_.commit(kKind);
  }

 private:
  std::string headings() const {
    std::string text = "index";
    for (const auto& output : outputs_)
      text += ',' + prefixed(output.prefix("_"), output.objective->csv_header());
    if (!samples_.files.empty()) text += ",file";
    for (std::size_t i = 0; i < samples_.targets.size(); ++i)
      text += ',' + prefixed(outputs_[i].prefix("_"), outputs_[i].objective->csv_target_header());
    return text + (samples_.folds.empty() ? "\n" : ",fold\n");
  }

  std::string line_of(Index sample, const Prediction& prediction) const {
    std::string text = std::to_string(samples_.rows.empty() ? sample : samples_.rows[sample]);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      text += ',' + outputs_[i].objective->csv_cells(prediction[i]);
    if (!samples_.files.empty()) text += ',' + csv_path_field(samples_.files[sample]);
    for (std::size_t i = 0; i < samples_.targets.size(); ++i)
      text += ',' + outputs_[i].objective->csv_target_cells(samples_.targets[i], sample);
    return text + (samples_.folds.empty() ? "\n" : fmt::format(",{}\n", samples_.folds[sample]));
  }

  void flush() {
    file_.write(written_, bytes_in(text_));
    written_ += std::exchange(text_, {}).size();
  }

  Trained outputs_;
  PredictedSamples samples_;
  PartialFile file_;
  std::string text_;  ///< that is yet to be written
  std::size_t written_ = 0;
  std::map<Index, std::string> early_;
  Index next_ = 0;
};

/// The predictions of one output, as an array holds them.
struct Column {
  enum class Kind : std::uint8_t { reals, bytes, integers, long_integers };

  Outputs::Trained output;
  Kind kind = Kind::reals;
  Shape shape;                         ///< of the first
  std::shared_ptr<const Sizes> sizes;  ///< of all, if they differ
  std::function<std::size_t(Index sample)> offset_of;

  template <class Visit>
  decltype(auto) with_type(const Visit& visit) const {
    if (kind == Kind::bytes) return visit(std::uint8_t{});
    if (kind == Kind::integers) return visit(std::int32_t{});
    return kind == Kind::reals ? visit(float{}) : visit(std::int64_t{});
  }

  Index values_before(Index sample) const {
    return sizes ? sizes->start(sample) : sample * shape.size();
  }
  std::size_t bytes_before(Index sample) const {
    return values_before(sample) * with_type([](auto value) { return sizeof value; });
  }
};

/// Masks get the least type that holds their labels. An .npy has them as bytes or as NumPy's usual
/// integers.
Column::Kind kind_of(const Task& task, bool has_int32) {
  if (task.kind != TaskKind::segmentation) return Column::Kind::reals;
  const std::vector<Index>& labels = task.classes.labels;
  if (std::ranges::all_of(labels, std::in_range<std::uint8_t, Index>)) return Column::Kind::bytes;
  return has_int32 && std::ranges::all_of(labels, std::in_range<std::int32_t, Index>)
             ? Column::Kind::integers
             : Column::Kind::long_integers;
}

std::vector<Column> columns_of(const Trained& outputs, const PredictedSamples& samples,
                               bool has_int32) {
  std::vector<Column> columns;
  for (const Outputs::Trained& output : outputs) {
    Sizes sizes;
    for (Index sample = 0; sample < (output.task().is_per_pixel() ? samples.count : 1); ++sample)
      sizes.add(samples.shape_of(columns.size(), sample));
    const Shape first = sizes[0];
    columns.push_back(
        {output, kind_of(output.task(), has_int32), first, std::move(sizes).if_uneven()});
  }
  return columns;
}

/// No less than a file takes.
double bytes_needed(const std::vector<Column>& columns, const PredictedSamples& samples) {
  constexpr std::size_t kOfDataSet = 512;
  std::size_t bytes = (1 << 16) + (samples.rows.size() + samples.folds.size()) * sizeof(Index);
  for (const Column& column : columns)
    bytes += column.bytes_before(samples.count) + (column.sizes ? samples.count * kOfDataSet : 0);
  for (const Field& targets : samples.targets)
    bytes += targets.shape.pixels() == 1 ? targets.count * targets.shape.size() * sizeof(Index) : 0;
  if (!samples.files.empty())
    bytes += samples.count * std::ranges::max(samples.files, {}, &std::string::size).size();
  return static_cast<double>(bytes);
}

/// Each sample has its place from the start.
class ArrayFile final : public PredictionFile {
 public:
  ArrayFile(const std::string& path, const Trained& outputs, const PredictedSamples& samples)
      : columns_(columns_of(outputs, samples, !is_npy(path))),
        file_(path, bytes_needed(columns_, samples)) {
    is_npy(path) ? begin_npy(samples.count) : begin_hdf5(samples);
  }

  void put(Index sample, const Prediction& prediction) override {
    for (std::size_t i = 0; const Column& column : columns_) {
      const std::vector<float>& values = prediction[i++];
      if (std::ssize(values) != column.values_before(sample + 1) - column.values_before(sample))
        fail("sample {} has changed its size while it was predicted", sample);
      column.with_type([&]<class T>(T) {
        std::vector<T> stored(values.size());
        std::ranges::transform(values, stored.begin(), [&](float value) {
          return static_cast<T>(column.output.objective->meaning_of(value));
        });
        file_.write(column.offset_of(sample), std::as_bytes(std::span(stored)));
      });
    }
  }

  void commit() override {
    const std::string beside = shapes_file_of(file_.path());
    if (!shapes_.empty()) {
      write_sealed(beside, kKind, shapes_);
    } else if (is_npy(file_.path()) && is_sealed(beside, kKind)) {
      std::filesystem::remove(beside);  // that of earlier predictions
    }
    file_.commit(kKind);
  }

 private:
  void begin_npy(Index count) {
    constexpr std::array<std::string_view, 4> kCodes{"f4", "u1", "i4", "i8"};
    const Column& first = columns_.front();
    std::vector<NumpyColumn> fields;
    std::size_t record = 0;
    for (const Column& column : columns_) {
      if (column.sizes && columns_.size() > 1)
        refuse(
            "the predictions of several outputs for samples of differing sizes need an --out that "
            "ends in .h5");
      fields.push_back({column.output.name, name_of(column.kind, kCodes),
                        column.sizes ? Shape{} : column.shape});
      record += column.bytes_before(1);
    }
    const std::string header = npy_header(fields, first.sizes ? first.values_before(count) : count);
    file_.write(0, bytes_in(header));
    for (std::size_t start = header.size(); Column& column : columns_) {
      column.offset_of = [=, &column](Index sample) {
        return start + (column.sizes ? column.bytes_before(sample) : sample * record);
      };
      start += column.bytes_before(1);
    }
    if (!first.sizes) return;
    shapes_ = npy_header({{"", "i8", Shape{first.shape.rank()}}}, count);
    for (Index sample = 0; sample < count; ++sample) {
      const Shape sides = (*first.sizes)[sample];
      shapes_.append(reinterpret_cast<const char*>(sides.begin()), sides.rank() * sizeof(Index));
    }
  }

  void begin_hdf5(const PredictedSamples& samples) {
    Bundle rest{.integers = {{"indices", samples.rows}, {"folds", samples.folds}},
                .strings = {{"files", samples.files}}};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Outputs::Trained& output = columns_[i].output;
      Bundle own = output.task().legend();
      if (i < samples.targets.size()) output.objective->store_targets(samples.targets[i], own);
      rest.add(output.prefix("/"), std::move(own));
    }
    write_outline(file_, [&](HighFive::File& file) {
      write_data_sets(file.getGroup("/"), rest);
      for (Column& column : columns_) set_aside(file.getGroup("/"), column, samples.count);
    });
  }

  /// Samples of differing sizes get a group, with a data set for each.
  static void set_aside(const HighFive::Group& root, Column& column, Index count) {
    const std::string name = column.output.prefix("/") + column.output.objective->stored_name();
    const auto type = column.with_type(
        []<class T>(T) { return HighFive::DataType(HighFive::create_datatype<T>()); });
    if (!column.sizes) {
      std::vector<std::size_t> dims{static_cast<std::size_t>(count)};
      dims.insert(dims.end(), column.shape.begin(), column.shape.end());
      column.offset_of = [&column, start = covey::set_aside(root, name, dims, type)](Index sample) {
        return start + column.bytes_before(sample);
      };
      return;
    }
    std::vector<std::size_t> offsets;
    for (Index sample = 0; sample < count; ++sample) {
      const Shape sides = (*column.sizes)[sample];
      offsets.push_back(covey::set_aside(root, fmt::format("{}/{}", name, sample),
                                         {sides.begin(), sides.end()}, type));
    }
    column.offset_of = [all = std::move(offsets)](Index sample) { return all[sample]; };
  }

  std::vector<Column> columns_;
  PartialFile file_;
  std::string shapes_;  ///< the file that goes beside an .npy of samples that differ in size
};

}  // namespace

bool fit_a_table(const Outputs& outputs) {
  return std::ranges::none_of(
      outputs.trained(), [](const auto& output) { return output.objective->csv_header().empty(); });
}

void check_predictions_kind(const std::string& path, const Outputs& outputs) {
  if (!is_csv(path) || fit_a_table(outputs)) return;
  refuse("predictions for each pixel fit no table; give an --out that ends in .h5{}, not '{}'",
         outputs.trained().size() > 1 ? "" : ", or a FOLDER/ for masks", path);
}

void claim_predictions(WriteGuard& guard, const std::string& path, bool may_be_uneven) {
  if (!is_csv(path) && !is_npy(path) && !lowercase(path).ends_with(".h5"))
    refuse("--out must end in .csv, .h5 or .npy, not '{}'", path);
  guard.claim(path, is_sealed(path, kKind));
  if (may_be_uneven && is_npy(path))
    guard.claim(shapes_file_of(path), is_sealed(shapes_file_of(path), kKind));
}

std::unique_ptr<PredictionFile> PredictionFile::open(const std::string& path,
                                                     const Outputs& outputs,
                                                     PredictedSamples samples) {
  if (is_csv(path)) return std::make_unique<TableFile>(path, outputs.trained(), std::move(samples));
  return std::make_unique<ArrayFile>(path, outputs.trained(), samples);
}

}  // namespace covey
