#pragma once

#include <array>
#include <map>
#include <optional>

#include <cmath>
#include "base/log.hpp"
#include "data/classes.hpp"
#include "data/map_geometry.hpp"
#include "graph/graph.hpp"
#include "graph/normalization.hpp"
#include "hdf5/bundle.hpp"
#include "objective/scores.hpp"

namespace covey {

enum class TaskKind : std::uint8_t {
  classification,
  multi_label,
  regression,
  segmentation,
  pixel_regression,
  overlapping_masks
};
inline constexpr std::array<std::string_view, 6> kTaskNames{
    "classification", "multi-label classification", "regression",
    "segmentation",   "regression for each pixel",  "multi-label segmentation"};

enum class LossKind : std::uint8_t {
  cross_entropy,
  bce,
  mse,
  l1,
  huber,
  own,  ///< only in settings: the outputs are given the role of the loss
  dice,
  dice_and_cross_entropy
};
inline constexpr std::array<std::string_view, 8> kLossNames{
    "cross-entropy", "bce", "mse", "l1", "huber", "own", "dice", "dice+cross-entropy"};

inline bool is_of_values(LossKind loss) { return loss >= LossKind::mse && loss < LossKind::own; }
inline bool has_dice(LossKind loss) { return loss >= LossKind::dice; }

/// What a network's outputs stand for, and how they are judged. It is stored with the weights.
struct Task {
  TaskKind kind = TaskKind::classification;
  LossKind loss = LossKind::cross_entropy;
  Classes classes;       ///< or the labels or values, of which a sample or a pixel has one each
  bool is_soft = false;  ///< the targets are probabilities of the classes or labels
  std::optional<Index> ignored;
  std::vector<double> weights;  ///< as op::Loss takes them; empty if all are 1
  Normalization scaling;        ///< of values; empty if the network gives them as they are
  bool has_one_logit = false;   ///< for two classes, as it always has under bce
  bool weighs_samples = false;  ///< as Keras does with class weights: see op::Loss
  double loss_weight = 1;
  MapGeometry geometry;  ///< of a task for each pixel

  bool is_per_pixel() const { return kind >= TaskKind::segmentation; }
  /// Whether a stored target counts in no loss and no score.
  bool leaves_out(double target) const { return std::isnan(target) || target == ignored; }
  /// Whether a sample or pixel is of exactly one class.
  bool picks_a_class() const {
    return kind == TaskKind::classification || kind == TaskKind::segmentation;
  }
  /// Whether it has or lacks each of many labels, whatever the others.
  bool has_many_labels() const {
    return kind == TaskKind::multi_label || kind == TaskKind::overlapping_masks;
  }
  /// Whether each output is a logit for a yes or no of its own.
  bool has_sigmoids() const { return loss == LossKind::bce || has_one_logit || has_many_labels(); }
  /// The network's channels. A single one may tell two classes apart.
  Index outputs() const { return picks_a_class() && has_sigmoids() ? 1 : classes.count(); }
  std::optional<MapGeometry> map() const {
    return is_per_pixel() ? std::optional(geometry) : std::nullopt;
  }
  /// For a sample or a patch of this shape.
  Shape output_shape(const Shape& input) const;
  std::vector<ScoreKind> scores() const;

  /// Whether targets that were read for the other one mean the same to this.
  bool reads_as(const Task& other) const;
  /// Refuses a network whose last layer does not suit it.
  void check_output(const Graph& graph, std::size_t output = 0, std::size_t input = 0) const;

  /// "10 classes"
  std::string summary() const;
  /// Logs its lines of the banner.
  void describe(Log& log) const;

  /// As the named lists that models, predictions and exports have. What is as in a plain
  /// classification is left out.
  Bundle legend() const;
  static Task from_legend(const Bundle& legend, const std::string& origin);
};

/// So many, each called by its number.
Classes numbered_classes(Index count);

}  // namespace covey
