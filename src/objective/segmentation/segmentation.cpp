#include "objective/segmentation/segmentation.hpp"

#include <fmt/ranges.h>
#include <numeric>

#include <cmath>
#include "base/error.hpp"
#include "base/random.hpp"
#include "data/holding.hpp"
#include "objective/probabilities.hpp"
#include "objective/survey.hpp"

namespace covey {
namespace {

/// Turns stored masks into the indices of their classes.
class MaskReader {
 public:
  MaskReader(Task task, const DataFile& file, const std::string& split)
      : task_(std::move(task)),
        maps_(as_maps(file, split, task_)),
        padding_(file.padding(split)),
        origin_(file.targets_origin(split)) {}

  const Field& maps() const { return maps_; }

  /// Of some pixels of a row.
  void read(Index row, const Box& box, Type type, std::span<std::byte> bytes) const {
    with_pixel_type(type, [&]<class T>(T) {
      double last = NAN;  // masks have long runs
      T index = 0;
      for (auto* next = reinterpret_cast<T*>(bytes.data());
           const double label : labels_of(row, box)) {
        if (label != std::exchange(last, label)) index = static_cast<T>(index_of(label, row));
        *next++ = index;
      }
    });
  }

 private:
  std::vector<double> labels_of(Index row, const Box& box) const {
    std::vector<double> values = maps_.part(row, box).numbers(0);
    const Index width = maps_.shape.channels();
    if (width == 1) return values;
    std::vector<double> labels = likeliest_classes(values, width);
    for (auto pixel = values.begin(); double& label : labels) {
      const std::span bits(std::exchange(pixel, pixel + width), width);
      if (std::ranges::all_of(bits, [](double bit) { return std::isnan(bit); })) {
        label = NAN;
      } else if (std::ranges::count(bits, 0) != width - 1 || std::ranges::count(bits, 1) != 1) {
        refuse("{}: the mask of sample {} has {} channels, but is not one-hot", origin_, row,
               width);
      }
    }
    return labels;
  }

  Index index_of(double label, Index row) const {
    const Classes& classes = task_.classes;
    if (task_.leaves_out(label) || label == padding_) return classes.count();
    const auto found = std::ranges::lower_bound(classes.labels, label, {},
                                                [](Index x) { return static_cast<double>(x); });
    if (found == classes.labels.end() || static_cast<double>(*found) != label) {
      refuse(
          "{}: the mask of sample {} has the value {}, which is none of the model's classes ({}){}",
          origin_, row, label, classes.summary(),
          classes.labels == std::vector<Index>{0, 1} ? "; --threshold makes those two of any mask"
                                                     : "");
    }
    return found - classes.labels.begin();
  }

  Task task_;
  Field maps_;
  std::optional<Index> padding_;
  std::string origin_;
};

}  // namespace

std::vector<double> likeliest_classes(std::span<const double> values, Index width) {
  std::vector<double> indices(values.size() / width);
  for (Index pixel = 0; double& index : indices) {
    index = static_cast<double>(index_of_largest(values.subspan(pixel++ * width, width)));
  }
  return indices;
}

Field Segmentation::read_targets(const Group& group, const DataFile& file,
                                 const std::string& split) const {
  if (task().is_soft && as_maps(file, split, task()).shape.channels() > 1)
    return read_probabilities(group, file, split);
  const auto reader = std::make_shared<const MaskReader>(task(), file, split);
  const Field& maps = reader->maps();
  RowSupply supply{{.count = maps.count,
                    .shape = maps.shape.spatial().with(1),
                    .type = index_type(),
                    .sizes = maps.sizes,
                    .has_gaps = maps.has_gaps,
                    .gap = static_cast<double>(task().classes.count())},
                   file.targets_origin(split)};
  supply.read_box = [reader, type = index_type()](Index row, const Box& box,
                                                  std::span<std::byte> bytes) {
    reader->read(row, box, type, bytes);
  };
  supply.read = [read = supply.read_box, outline = supply.outline](Range rows, const Sink& sink) {
    std::vector<std::byte> indices;
    for (Index row = rows.begin; row < rows.end; ++row) {
      indices.resize(outline.offset_of(row + 1) - outline.offset_of(row));
      read(row, Box::all_of(outline.shape_of(row).spatial()), indices);
      sink(indices);
    }
  };
  if (maps.reader) supply.expect = maps.reader->expect;
  const Field masks = held(group, supply, file.opened().options.progress);
  const bool is_known = file.are_numbers_known(split);
  group.agree([&] {  // an unknown value must not wait until it is drawn
    if (masks.reader && !is_known)
      supply.read(Range{0, maps.count}.part(group.rank(), group.size()), [](auto /*row*/) {});
  });
  return masks;
}

Field Segmentation::read_probabilities(const Group& group, const DataFile& file,
                                       const std::string& split) const {
  const Field maps = as_outputs(file, split, task());
  const std::string origin = file.targets_origin(split);
  const Index width = maps.shape.channels();
  check_rows(group, maps, [&](Index row, std::span<const double> values) {
    for (; !values.empty(); values = values.subspan(width)) {
      const std::span shares = values.first(width);
      const auto ignored =
          std::ranges::count_if(shares, [&](double share) { return task().leaves_out(share); });
      const bool add_up =
          std::ranges::min(shares) >= 0 && is_about_one(std::reduce(shares.begin(), shares.end()));
      if (ignored == width || (ignored == 0 && add_up)) continue;
      refuse("{}: a pixel of sample {} has {:.4g}, which are no probabilities that add up to 1",
             origin, row, fmt::join(shares, ", "));
    }
  });
  return maps;
}

std::vector<double> Segmentation::classes_of(const Task& task, const Field& targets, Index row) {
  std::vector<double> values = targets.numbers(row);
  const Index width = targets.shape.channels();
  if (width == 1) return values;
  std::vector<double> classes = likeliest_classes(values, width);
  for (Index pixel = 0; pixel < std::ssize(classes); ++pixel) {
    if (task.leaves_out(values[pixel * width])) classes[pixel] = static_cast<double>(width);
  }
  return classes;
}

Field Segmentation::random_targets(Index count, const Shape& input) const {
  const Random random = Random(0, Purpose::noise).branch(0);
  const Field masks = Field::blank(count, prediction_shape(input).with(1), index_type());
  with_pixel_type(masks.type, [&]<class T>(T) {
    for (Index i = 0; T& index : masks.values<T>())
      index = static_cast<T>(random.below(i++, task().classes.count()));
  });
  return masks;
}

std::vector<Index> Segmentation::foreground_of(const Field& targets) const {
  std::vector<Index> pixels;
  for (Index pixel = 0; const double index : classes_of(task(), targets, 0)) {
    if (index > 0 && index < static_cast<double>(task().classes.count())) pixels.push_back(pixel);
    ++pixel;
  }
  return pixels;
}

std::vector<double> Segmentation::estimate(std::span<const double> outputs) const {
  return class_probabilities(task(), outputs);
}

void Segmentation::decide(std::vector<double>& estimate) const {
  estimate = likeliest_classes(estimate, task().classes.count());
}

double Segmentation::meaning_of(float predicted) const {
  return static_cast<double>(task().classes.labels[std::lround(predicted)]);
}

}  // namespace covey
