#include "objective/task_choice.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "objective/segmentation/segmentation.hpp"
#include "objective/survey.hpp"

namespace covey {
namespace {

/// A mask with more is likelier a picture.
constexpr std::size_t kMostPlainMaskValues = 64;

class Chooser {
 public:
  Chooser(const Group& group, std::vector<Split> splits, const TaskSettings& settings,
          const OutputProbe& probe)
      : group_(group),
        splits_(std::move(splits)),
        train_(splits_.front()),
        loss_(settings.loss),
        padding_(train_.file.padding(train_.name)),
        ignored_(settings.ignored ? settings.ignored : padding_),
        probe_(probe) {}

  Task choose() const {
    const bool wants_values = loss_ && is_of_values(*loss_);
    const auto is_plain = [](const Split& split) {
      return split.file.has_plain_labels(split.name);
    };
    if (!wants_values && std::ranges::all_of(splits_, is_plain)) return of_classes();
    if (!numbers()) return wants_values ? misfit("strings") : of_classes();
    if (numbers().shape.rank() > 1) return of_maps(numbers());
    if (has_a_row_for_each_step()) return of_steps();
    if (wants_values) return of_values(TaskKind::regression, width());
    return width() == 1 ? of_list(survey_all()) : of_rows(survey_all());
  }

 private:
  const Field& numbers() const { return train_.file.numbers(train_.name); }
  Index width() const { return numbers().shape.channels(); }

  bool has_a_row_for_each_step() const {
    const Shape input = train_.file.shape(train_.name);
    return input.rank() == 2 && input[0] == width() && probe_(2).value_or(Shape{}).pixels() > 1;
  }

  Survey survey_all() const {
    Survey survey;
    for (const auto& [file, name] : splits_) {
      // One split may have a list of classes, and another one-hot rows.
      const Field& each = file.numbers(name);
      if (each && each.shape == numbers().shape) survey.add(group_, each, ignored_, 0);
    }
    return survey;
  }

  Task of_list(const Survey& survey) const {
    return survey.are_whole || loss_ ? of_classes() : of_values(TaskKind::regression, 1);
  }

  Task of_rows(const Survey& survey) const {
    const bool is_bce = loss_ == LossKind::bce;
    if (survey.are_one_hot &&
        (!is_bce || (width() == 2 && probe_(2).value_or(Shape{2}).size() == 1))) {
      return of_classes();
    }
    if (survey.are_bits && (is_bce || (!loss_ && !survey.are_one_or_none))) {
      return {TaskKind::multi_label, LossKind::bce, named(width()), false, ignored_};
    }
    if (survey.are_one_or_none || survey.are_shares) return of_shares(survey);
    if (loss_)
      return misfit(survey.are_bits ? "rows with several ones"
                                    : "rows of other numbers than 0 and 1");
    if (!survey.are_whole) return of_values(TaskKind::regression, width());
    ambiguous("rows of whole numbers beyond 0 and 1",
              "--loss mse if they are values to predict, or "
              "--loss cross-entropy if they are classes for the steps of a series");
  }

  Task of_shares(const Survey& survey) const {
    if (loss_ == LossKind::cross_entropy) {
      return {TaskKind::classification, *loss_, named(width()), true, ignored_};
    }
    if (loss_) return misfit("rows of probabilities");
    if (survey.are_shares) {
      ambiguous("rows of fractions that add up to 1",
                "--loss cross-entropy if they are the "
                "probabilities of classes, or --loss mse if they are values to predict");
    }
    ambiguous(
        "rows that are one-hot but for empty ones" + first_empty_row(),
        "--loss bce if each column is a "
        "label of its own, or --loss cross-entropy if they are classes and the empty rows are "
        "to be ignored");
  }

  std::string first_empty_row() const {
    for (Index row = 0; row < numbers().count; ++row) {
      if (std::ranges::max(numbers().numbers(row)) == 0)
        return fmt::format(", such as sample {}", row);
    }
    return "";
  }

  Task of_steps() const {
    if (const Survey survey = survey_all(); !loss_ && survey.are_whole && !survey.are_bits) {
      return of_rows(survey);
    }
    return of_maps(as_maps(train_.file, train_.name));
  }

  Task of_maps(const Field& maps) const {
    const Index channels = maps.shape.channels();
    if (loss_ && is_of_values(*loss_)) return of_values(TaskKind::pixel_regression, channels);
    Survey survey;
    survey.add(group_, maps, ignored_, loss_ ? Segmentation::kMostClasses : kMostPlainMaskValues,
               padding_);
    if (channels > 1 && survey.are_one_hot) {
      const std::vector<Index> all = numbered_classes(channels).labels;
      return of_masks({all.begin(), all.end()});
    }
    if (channels > 1 || !survey.are_whole) {
      return loss_ ? misfit(channels > 1 ? "maps with several channels that are not one-hot"
                                         : "maps of fractions")
                   : of_values(TaskKind::pixel_regression, channels);
    }
    if (loss_ || survey.distinct.size() <= kMostPlainMaskValues) return of_masks(survey.distinct);
    ambiguous(
        fmt::format("maps with more than {} different whole numbers", kMostPlainMaskValues),
        "--loss cross-entropy if those are classes, or --loss mse if they are values to predict");
  }

  Task of_values(TaskKind kind, Index count) const {
    return {kind, loss_.value_or(LossKind::mse), named(count), false, ignored_};
  }

  Task of_classes() const {
    if (loss_ && has_dice(*loss_)) return misfit("one class for each sample, not masks");
    std::vector<Labels> all;
    for (const auto& [file, name] : splits_) all.emplace_back(file.labels(name)).ignored = ignored_;
    Classes classes;
    group_.agree([&] { classes = Classes::of(all); });
    return with_classes(TaskKind::classification, std::move(classes));
  }

  /// The file's names are those of the values that occur, or else of 0, 1, 2 and so on.
  Task of_masks(const std::set<Index>& values) const {
    Labels labels{origin(), {values.begin(), values.end()}, train_.file.class_names(train_.name)};
    labels.ignored = ignored_;
    std::vector<std::string> names;
    if (labels.class_names.size() == values.size() - (ignored_ ? values.count(*ignored_) : 0)) {
      names = std::exchange(labels.class_names, {});
    }
    Classes classes;
    group_.agree([&] { classes = Classes::of({&labels, 1}); });
    if (!names.empty()) classes.names = names;
    if (classes.count() <= Segmentation::kMostClasses)
      return with_classes(TaskKind::segmentation, std::move(classes));
    return misfit(fmt::format("more than {} classes", with_commas(Segmentation::kMostClasses)));
  }

  Task with_classes(TaskKind kind, Classes classes) const {
    if (loss_ == LossKind::bce && classes.count() != 2) {
      return misfit(counted(classes.count(), "class") + " rather than two");
    }
    return {kind, loss_.value_or(LossKind::cross_entropy), std::move(classes), false, ignored_};
  }

  Classes named(Index count) const {
    Classes classes = numbered_classes(count);
    std::vector<std::string> names = train_.file.class_names(train_.name);
    if (std::ssize(names) == count) classes.names = std::move(names);
    return classes;
  }

  std::string origin() const { return train_.file.targets_origin(train_.name); }

  [[noreturn]] Task misfit(const std::string& what) const {
    throw AgreedError(Status::usage,
                      fmt::format("--loss {} does not fit {}, which holds {}",
                                  name_of(loss_.value_or(LossKind{}), kLossNames), origin(), what));
  }

  [[noreturn]] void ambiguous(const std::string& what, const std::string& choices) const {
    throw AgreedError(
        Status::usage,
        fmt::format("{} holds {}, which could mean two things; give {}", origin(), what, choices));
  }

  const Group& group_;
  std::vector<Split> splits_;
  const Split& train_;
  std::optional<LossKind> loss_;
  std::optional<Index> padding_, ignored_;
  const OutputProbe& probe_;
};

}  // namespace

Task infer_task(const Group& group, const Split& train, const std::optional<Split>& validation,
                const TaskSettings& settings, const OutputProbe& probe) {
  std::vector<Split> splits{train};
  for (const std::string& name : train.file.splits()) {
    if (name != train.name && train.file.has_targets(name)) splits.push_back({train.file, name});
  }
  if (validation && validation->file.has_targets(validation->name)) splits.push_back(*validation);
  return Chooser(group, std::move(splits), settings, probe).choose();
}

Task assumed_task(const Graph& graph, const TaskSettings& settings) {
  const Index outputs = graph.output().channels();
  const LossKind loss =
      settings.loss.value_or(outputs > 1 ? LossKind::cross_entropy : LossKind::mse);
  const bool is_per_pixel = has_dice(loss) || graph.output().pixels() > 1;
  const bool is_binary = loss == LossKind::bce && (outputs == 1 || is_per_pixel);
  TaskKind kind = is_per_pixel ? TaskKind::segmentation : TaskKind::classification;
  if (is_of_values(loss)) kind = is_per_pixel ? TaskKind::pixel_regression : TaskKind::regression;
  if (loss == LossKind::bce && !is_binary) kind = TaskKind::multi_label;
  const Task task{kind, loss, numbered_classes(is_binary ? 2 : outputs), false, settings.ignored};
  task.check_output(graph);
  return task;
}

}  // namespace covey
