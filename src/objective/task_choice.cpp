#include "objective/task_choice.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "objective/graph_geometry.hpp"
#include "objective/segmentation/mask_doubts.hpp"
#include "objective/segmentation/segmentation.hpp"
#include "objective/survey.hpp"

namespace covey {
namespace {

/// A mask with more is likelier a picture.
constexpr std::size_t kMostPlainMaskValues = 64;

/// Whether the labels are few, or count up from 0 or 1 with no more gaps than a small sample has.
bool look_like_classes(const Classes& classes) {
  constexpr Index kFew = 12;
  const Index first = classes.labels.front(), last = classes.labels.back();
  return classes.count() <= kFew || ((first == 0 || first == 1) && last <= 4 * classes.count());
}

/// Data that lacks some classes may still number the others as the model does.
bool has_some_of(const Task& task, const std::vector<Index>& labels) {
  return task.picks_a_class() && !task.has_sigmoids() && !task.classes.are_named() &&
         std::ranges::includes(labels, task.classes.labels);
}

/// The cross-entropy of a single logit is the binary one.
Task with_one_logit(Task task) {
  task.has_one_logit = has_dice(task.loss);
  if (!task.has_one_logit) task.loss = LossKind::bce;
  return task;
}

/// With the outputs that the model has.
Task for_own_head(Task task, const Head& head, const std::string& origin) {
  if (!head.outputs || task.outputs() == head.outputs) return task;
  const std::vector<Index> labels =
      head.labels.empty() ? numbered_classes(*head.outputs).labels : head.labels;
  if (!has_some_of(task, labels)) {
    throw AgreedError(Status::usage,
                      fmt::format("{} has {}, but {} has {}, for which the loss {} takes {}",
                                  head.model, counted(*head.outputs, "output"), origin,
                                  task.summary(), name_of(task.loss, kLossNames), task.outputs()));
  }
  task.classes = {labels, {}};
  for (const Index label : labels) task.classes.names.push_back(std::to_string(label));
  return task;
}

class Chooser {
 public:
  Chooser(const Group& group, std::vector<Split> splits, const TaskSettings& settings,
          const Head& head)
      : group_(group),
        splits_(std::move(splits)),
        train_(splits_.front()),
        loss_(settings.loss),
        padding_(train_.file.padding(train_.name)),
        ignored_(settings.ignored ? settings.ignored : padding_),
        keeps_head_(settings.keeps_head),
        head_(head),
        sides_(head.sides_for(train_)) {}

  Task choose() const {
    const bool wants_values = loss_ && is_of_values(*loss_);
    const auto is_plain = [](const Split& split) {
      return split.file.has_plain_labels(split.name);
    };
    if (!wants_values && std::ranges::all_of(splits_, is_plain)) return of_labels();
    if (!numbers()) return wants_values ? misfit("strings") : of_classes();
    if (const Review review = train_.file.review_of_numbers(train_.name);
        review.has_gaps() && !review.range)
      throw AgreedError(Status::usage, fmt::format("all the targets in {} are missing", origin()));
    if (numbers().shape.rank() > 1) return placed(of_maps(numbers()), numbers().shape.spatial());
    if (has_a_row_for_each_step()) return placed(of_steps(), numbers().shape);
    if (wants_values) return of_values(TaskKind::regression, width());
    return width() == 1 ? of_list(survey_all()) : of_rows(survey_all());
  }

 private:
  const Field& numbers() const { return train_.file.numbers(train_.name, sides_); }
  Index width() const { return numbers().shape.channels(); }

  bool has_a_row_for_each_step() const {
    const Shape sides = sides_.rank() > 0 ? sides_ : train_.file.shape(train_.name).spatial();
    return sides == Shape{width()} && head_.gives_maps;
  }

  /// Maps that are not the model's are left to the check of its output, which names both shapes.
  Task placed(Task task, const Shape& sides) const {
    if (task.is_per_pixel() && sides == sides_) task.geometry = head_.geometry;
    return task;
  }

  bool has_one_output() const { return head_.outputs == 1; }
  /// Whether the loss or the model asks for a yes or no from each output.
  bool wants_sigmoids() const {
    return loss_ == LossKind::bce || (head_.ends_in_sigmoid && loss_ != LossKind::cross_entropy);
  }

  Survey survey_all() const {
    Survey survey;
    for (const auto& [file, name] : splits_) {
      // One split may have a list of classes, and another one-hot rows.
      const Field& each = file.numbers(name);
      if (each && each.shape == numbers().shape) survey.add(group_, each, ignored_, 3);
    }
    return survey;
  }

  Task of_list(const Survey& survey) const {
    return survey.are_whole || loss_ ? of_labels() : of_values(TaskKind::regression, 1);
  }

  /// Whole numbers are classes or values, unless they have names.
  Task of_labels() const {
    if (loss_ || train_.file.class_names(train_.name).size() > 1 ||
        train_.file.labels(train_.name).are_text)
      return of_classes();
    if (keeps_head_) {
      const bool are_values = has_one_output() && survey_all().distinct.size() > 2;
      return are_values ? of_values(TaskKind::regression, 1) : of_classes();
    }
    Task task = of_classes();
    const Classes& classes = task.classes;
    const bool are_classes =
        look_like_classes(classes) || std::ranges::includes(head_.labels, classes.labels);
    if (has_one_output() ? classes.count() == 2 : are_classes) return task;
    if (has_one_output() && !are_classes) return of_values(TaskKind::regression, 1);
    ambiguous(
        fmt::format("{} different whole numbers from {} to {}{}", with_commas(classes.count()),
                    classes.labels.front(), classes.labels.back(), for_one_output()),
        "--loss mse if they are values to predict, or --loss cross-entropy if they are classes");
  }

  std::string for_one_output() const {
    return has_one_output() ? " for a model with one output" : "";
  }

  /// If there is just one number besides 0 and 1.
  static std::string advice_on_mark(const Survey& survey) {
    std::set<Index> others = survey.distinct;
    std::erase_if(others, [](Index label) { return label == 0 || label == 1; });
    return survey.are_whole && others.size() == 1
               ? fmt::format("--ignore-label {} if that marks labels that are not known",
                             *others.begin())
               : "";
  }

  Task of_rows(const Survey& survey) const {
    const bool is_bce = loss_ ? loss_ == LossKind::bce : head_.ends_in_sigmoid;
    if (survey.are_one_hot && (!is_bce || (width() == 2 && has_one_output()))) return of_classes();
    if (survey.are_bits && (is_bce || (!loss_ && !survey.are_one_or_none))) {
      return {TaskKind::multi_label, LossKind::bce, named(width()), false, ignored_};
    }
    if (loss_ == LossKind::bce && survey.are_fractions)
      return {TaskKind::multi_label, *loss_, named(width()), true, ignored_};
    if (survey.are_one_or_none || survey.are_shares) return of_shares(survey);
    const std::string mark = advice_on_mark(survey);
    if (loss_)
      return misfit(survey.are_bits ? "rows with several ones"
                                    : "rows of other numbers than 0 and 1" +
                                          (mark.empty() ? "" : "; give " + mark));
    if (!survey.are_whole) return of_values(TaskKind::regression, width());
    ambiguous("rows of whole numbers beyond 0 and 1",
              (mark.empty() ? "" : mark + ", ") +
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
    return of_maps(as_maps(train_.file, train_.name, numbers().shape));
  }

  Task of_maps(const Field& maps) const {
    const Index channels = maps.shape.channels();
    if (loss_ && is_of_values(*loss_)) return of_values(TaskKind::pixel_regression, channels);
    Survey survey;
    survey.add(group_, maps, ignored_, loss_ ? Segmentation::kMostClasses : kMostPlainMaskValues,
               padding_);
    if (channels > 1 && survey.are_bits) return of_channels(survey, channels);
    if (channels > 1 || !survey.are_whole)
      return loss_ ? of_fractions(survey, channels)
                   : of_values(TaskKind::pixel_regression, channels);
    if (survey.distinct.size() <= kMostPlainMaskValues || loss_)
      confirm_labels(maps, survey.distinct);
    return loss_ ? of_masks(survey.distinct) : of_whole_maps(survey.distinct);
  }

  void confirm_labels(const Field& masks, const std::set<Index>& labels) const {
    group_.on_chief([&, name = origin()] {
      if (const auto doubt = doubt_of_labels(masks, labels))
        train_.file.opened().options.accepted.confirmed(Risk::labels, name + ' ' + *doubt);
    });
  }

  /// Those of a pixel are its classes' if they go through a softmax, and else each a label's.
  Task of_fractions(const Survey& survey, Index channels) const {
    if (!survey.are_fractions) return misfit("maps with numbers beyond 0 to 1");
    const bool are_of_classes = channels > 1 && survey.are_shares && !wants_sigmoids();
    if (!are_of_classes && loss_ == LossKind::cross_entropy) {
      return misfit(
          "fractions that do not add up to 1 in each pixel; bce and dice take each channel by "
          "itself");
    }
    return {are_of_classes ? TaskKind::segmentation : TaskKind::overlapping_masks, *loss_,
            named(channels), true, ignored_};
  }

  /// A mask for each channel.
  Task of_channels(const Survey& survey, Index channels) const {
    const bool shares_a_logit = channels == 2 && head_.outputs != 2;
    if (survey.are_one_hot && (!wants_sigmoids() || shares_a_logit)) {
      const std::vector<Index> all = numbered_classes(channels).labels;
      return of_masks({all.begin(), all.end()});
    }
    if (loss_ == LossKind::cross_entropy)
      return misfit("masks that are not one-hot; bce and dice take each channel by itself");
    return {TaskKind::overlapping_masks, loss_.value_or(LossKind::bce), named(channels), false,
            ignored_};
  }

  Task of_whole_maps(const std::set<Index>& values) const {
    const bool are_many = values.size() > kMostPlainMaskValues;
    if (has_one_output() ? values.size() <= 2 : !are_many) return of_masks(values);
    if (has_one_output() && are_many) return of_values(TaskKind::pixel_regression, 1);
    ambiguous(
        fmt::format("maps with {} different whole numbers{}",
                    are_many ? fmt::format("more than {}", kMostPlainMaskValues)
                             : std::to_string(values.size()),
                    for_one_output()),
        fmt::format(
            "{}--loss cross-entropy if those are classes, or --loss mse if they are values to "
            "predict",
            values.size() == 3
                ? "--ignore-label if one marks pixels without a label, "
                : "--threshold to make two classes of smoothed or numbered masks, "));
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
      const char* greys = kind == TaskKind::segmentation
                              ? "; if they are shades of grey, store them as fractions from 0 to 1"
                              : "";
      return misfit(counted(classes.count(), "class") + " rather than two" + greys);
    }
    Task task{kind, loss_.value_or(LossKind::cross_entropy), std::move(classes), false, ignored_};
    const bool wants_one_logit = has_one_output() || (wants_sigmoids() && head_.outputs != 2);
    return task.classes.count() == 2 && wants_one_logit ? with_one_logit(task) : task;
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
  bool keeps_head_;
  const Head& head_;
  Shape sides_;
};

double loss_weight_of(const TaskSettings& settings) {
  return settings.loss_weights.empty() ? 1 : settings.loss_weights.front();
}

}  // namespace

Shape Head::sides_for(const Split& split) const {
  const bool may_be_maps = !geometry.is_plain() && !split.file.has_plain_labels(split.name);
  return may_be_maps ? geometry.sides_for(split.file.shape(split.name)) : Shape{};
}

void check_movable(const Task& task, const Augmentation& augmentation, const Accepted& accepted) {
  if (!augmentation.moves_pixels()) return;
  if (task.kind == TaskKind::regression) {
    accepted.confirmed(
        Risk::fixed_targets,
        "--augment mirrors, turns or moves the inputs, but leaves the numbers to predict as they "
        "are, which is wrong for positions, sizes and directions");
  }
  if (task.geometry.is_tied()) return;
  accepted.confirmed(Risk::fixed_targets,
                     fmt::format("--augment mirrors, turns or moves the inputs, but would leave "
                                 "the targets as they are, since the model gives {}",
                                 task.geometry.text()));
}

Task infer_task(const Group& group, const Split& train, const std::optional<Split>& validation,
                const TaskSettings& settings, const Head& head) {
  std::vector<Split> splits{train};
  for (const std::string& name : train.file.splits()) {
    if (name != train.name && train.file.has_targets(name)) splits.push_back({train.file, name});
  }
  if (validation && validation->file.has_targets(validation->name)) splits.push_back(*validation);
  Task task = Chooser(group, std::move(splits), settings, head).choose();
  task.loss_weight = loss_weight_of(settings);
  task.weighs_samples = head.is_of_keras && (!settings.class_weights.empty() ||
                                             (settings.balances_classes && task.picks_a_class()));
  return settings.keeps_head ? for_own_head(task, head, train.file.targets_origin(train.name))
                             : task;
}

Task assumed_task(const Graph& graph, const TaskSettings& settings, std::size_t output,
                  std::size_t input) {
  const Index outputs = graph.output(output).channels();
  const LossKind loss =
      settings.loss.value_or(outputs > 1 ? LossKind::cross_entropy : LossKind::mse);
  const bool is_per_pixel = has_dice(loss) || graph.output(output).pixels() > 1;
  Task task{is_per_pixel ? TaskKind::segmentation : TaskKind::classification, loss,
            numbered_classes(outputs), false, settings.ignored};
  if (is_of_values(loss)) {
    task.kind = is_per_pixel ? TaskKind::pixel_regression : TaskKind::regression;
  } else if (outputs == 1) {
    task.classes = numbered_classes(2);
    task = with_one_logit(task);
  } else if (loss == LossKind::bce) {
    task.kind = is_per_pixel ? TaskKind::overlapping_masks : TaskKind::multi_label;
  }
  task.loss_weight = loss_weight_of(settings);
  task.geometry = geometry_of(graph, output, input);
  task.check_output(graph, output, input);
  return task;
}

}  // namespace covey
