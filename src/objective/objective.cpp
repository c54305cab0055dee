#include "objective/objective.hpp"

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "objective/classification/classification.hpp"
#include "objective/multi_label/multi_label.hpp"

#include "objective/regression/regression.hpp"
#include "objective/segmentation/segmentation.hpp"

namespace covey {
namespace {

[[noreturn]] void refuse_shape(const DataFile& file, const std::string& split,
                               const std::string& wanted) {
  const Field& numbers = file.numbers(split);
  throw AgreedError(
      Status::usage,
      fmt::format(
          "{} has {} for each sample, but the model's task takes {}", file.targets_origin(split),
          numbers ? "targets of the shape " + shape_text(numbers.shape) : "a string", wanted));
}

}  // namespace

std::shared_ptr<const Objective> make_objective(Task task) {
  switch (task.kind) {
    case TaskKind::classification: return std::make_shared<Classification>(std::move(task));
    case TaskKind::multi_label:
    case TaskKind::overlapping_masks: return std::make_shared<MultiLabel>(std::move(task));
    case TaskKind::segmentation: return std::make_shared<Segmentation>(std::move(task));
    case TaskKind::regression:
    case TaskKind::pixel_regression: break;
  }
  return std::make_shared<Regression>(std::move(task));
}

Field as_maps(const DataFile& file, const std::string& split, const Shape& sides) {
  Field maps = file.numbers(split, sides == file.shape(split).spatial() ? Shape{} : sides);
  if (maps.shape == sides && sides.rank() == 1) maps.shape.append(1);
  if (!maps || maps.shape.spatial() != sides)
    refuse_shape(file, split, "a map of " + shape_text(sides));
  return maps;
}

Field as_maps(const DataFile& file, const std::string& split, const Task& task) {
  return as_maps(file, split, task.geometry.sides_for(file.shape(split)));
}

Field as_rows(const DataFile& file, const std::string& split, Index width) {
  const Field& rows = file.numbers(split);
  if (!rows || rows.shape != Shape{width}) refuse_shape(file, split, counted(width, "number"));
  return rows;
}

Field as_outputs(const DataFile& file, const std::string& split, const Task& task) {
  if (!task.is_per_pixel()) return as_rows(file, split, task.outputs());
  const Field maps = as_maps(file, split, task);
  if (const auto padding = file.padding(split); padding && padding != task.ignored) {
    throw AgreedError(
        Status::usage,
        fmt::format("{0} is padded with {1}, so it needs a model with --ignore-label {1}",
                    file.targets_origin(split), *padding));
  }
  if (maps.shape.channels() == task.outputs()) return maps;
  throw AgreedError(Status::usage, fmt::format("{} has maps of {}, but the model gives {}",
                                               file.targets_origin(split), shape_text(maps.shape),
                                               shape_text(task.output_shape(file.shape(split)))));
}

void check_rows(const Group& group, const Field& field,
                const std::function<void(Index, std::span<const double>)>& check) {
  const Range share = Range{0, field.count}.part(group.rank(), group.size());
  group.agree([&] {
    for (Index row = share.begin; row < share.end; ++row) check(row, field.numbers(row));
  });
}

std::string csv_headings(const std::string& prefix, const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names)
    text += (text.empty() ? "" : ",") + csv_field(prefix + name);
  return text;
}

Array array_of(const Field& field) {
  Array array{{static_cast<std::size_t>(field.count)}, {}};
  array.dims.insert(array.dims.end(), field.shape.begin(), field.shape.end());
  for (Index row = 0; row < field.count; ++row) {
    const std::vector<double> values = field.numbers(row);
    array.values.insert(array.values.end(), values.begin(), values.end());
  }
  return array;
}

}  // namespace covey
