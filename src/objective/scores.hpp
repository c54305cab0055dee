#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

/// Scores by name. Whoever logs, stores, ranks or draws them goes through the list below, and so
/// need not know what they mean.
namespace covey {

struct ScoreKind {
  enum class Scale : std::uint8_t {
    error,        ///< the lower the better
    share,        ///< from 0 to 1, and shown in percent
    coefficient,  ///< 1 at best
    decibels      ///< the higher the better
  };

  std::size_t index;  ///< in kScores
  std::string_view name;
  std::string_view title;  ///< for people
  Scale scale;
  bool is_brief = false;  ///< it is shown even where there is little room

  std::string output;  ///< that it is of, if the model has several

  /// The same score of one output.
  ScoreKind of(const std::string& own) const;
  /// "val_loss" or "val_age_loss", for the prefix "val_".
  std::string key(std::string_view prefix = "") const;
  /// The title, after the name of the output.
  std::string full_title() const;
  /// "0.3127", or "88.60%".
  std::string text(double value) const;
  /// A number that is the lower the better the value is, and highest for NaN.
  double badness(double value) const;

  bool operator==(const ScoreKind& other) const {
    return index == other.index && output == other.output;
  }
};

inline const ScoreKind kLoss{0, "loss", "loss", ScoreKind::Scale::error, true};
inline const ScoreKind kAccuracy{1, "accuracy", "accuracy", ScoreKind::Scale::share, true};
inline const ScoreKind kBalancedAccuracy{2, "balanced_accuracy", "balanced accuracy",
                                         ScoreKind::Scale::share};
inline const ScoreKind kF1{3, "f1", "F1", ScoreKind::Scale::share};
inline const ScoreKind kAuc{4, "auc", "AUC", ScoreKind::Scale::coefficient, true};
inline const ScoreKind kAveragePrecision{5, "average_precision", "average precision",
                                         ScoreKind::Scale::coefficient};
inline const ScoreKind kMae{6, "mae", "MAE", ScoreKind::Scale::error, true};
inline const ScoreKind kRmse{7, "rmse", "RMSE", ScoreKind::Scale::error};
inline const ScoreKind kR2{8, "r2", "R²", ScoreKind::Scale::coefficient, true};
inline const ScoreKind kIou{9, "iou", "IoU", ScoreKind::Scale::share, true};
inline const ScoreKind kDice{10, "dice", "Dice", ScoreKind::Scale::share, true};

inline const ScoreKind kPsnr{11, "psnr", "PSNR", ScoreKind::Scale::decibels};
inline const ScoreKind kForegroundIou{12, "foreground_iou", "foreground IoU",
                                      ScoreKind::Scale::share};
inline const ScoreKind kForegroundDice{13, "foreground_dice", "foreground Dice",
                                       ScoreKind::Scale::share};

inline const std::array kScores{kLoss,
                                kAccuracy,
                                kBalancedAccuracy,
                                kF1,
                                kAuc,
                                kAveragePrecision,
                                kMae,
                                kRmse,
                                kR2,
                                kIou,
                                kDice,
                                kPsnr,
                                kForegroundIou,
                                kForegroundDice};
/// Those that training steps give too. Tables have them first.
inline const std::array kBasicScores{kLoss, kAccuracy};

/// Refuses any other name than a score's, before which "val_" and the name of an output may stand.
ScoreKind score_called(const std::string& name, std::string_view what);

/// A value of each score, on some samples. It is NaN, and null in JSON, where there is none. With
/// several outputs, each has its own, and only the loss is of them all.
class Scores {
 public:
  Scores() = default;
  /// From the members of an object whose keys begin with `prefix`.
  Scores(const Json& object, std::string_view prefix);

  Index samples = 0;

  double operator[](const ScoreKind& kind) const;
  double& operator[](const ScoreKind& kind);
  /// Adds those of an output, whose loss has been multiplied by `loss_weight`. The only output has
  /// no name.
  void add(const std::string& output, const Scores& own, double loss_weight);
  /// All that files have a place for, whether or not they exist.
  std::vector<ScoreKind> kinds() const;
  const std::vector<std::string>& outputs() const { return outputs_; }
  bool has(const ScoreKind& kind) const;
  /// Whatever is scored has a loss.
  bool exist() const { return has(kLoss); }

  /// What runs are compared by if the user has not said.
  ScoreKind usual_rank() const;

  /// "loss 0.3127, accuracy 88.60%, ..."
  std::string text() const;
  /// Only the brief ones, and `also`.
  std::string brief(const ScoreKind& also = kLoss) const;
  /// With several outputs, "outputs" lists their names.
  Json json(std::string_view prefix = "", std::span<const ScoreKind> kinds = kScores) const;
  /// With the count too, as "samples".
  Json counted_json(std::string_view prefix = "") const;

 private:
  std::vector<std::string> outputs_;
  std::map<std::pair<std::string, std::size_t>, double> values_;  ///< by output and index
};

/// Orders runs by one score, and then by the loss.
class ScoreOrder {
 public:
  /// By `monitor`, or without one as is usual for all these scores.
  ScoreOrder(std::span<const Scores> all, const std::optional<ScoreKind>& monitor);

  /// Sorts the best first.
  std::pair<double, double> operator()(const Scores& scores) const;

  const ScoreKind& first() const { return shown_.front(); }
  /// The one that it goes by, and then the other brief ones that some run has.
  const std::vector<ScoreKind>& shown() const { return shown_; }

 private:
  std::vector<ScoreKind> shown_;
};

/// Those that some of these have.
std::vector<ScoreKind> kinds_in(std::span<const Scores> all);
/// The columns of a table of these: the basic ones that some have, but always the loss; and the
/// rest.
std::vector<ScoreKind> basic_kinds_in(std::span<const Scores> all);
std::vector<ScoreKind> further_kinds_in(std::span<const Scores> all);

}  // namespace covey
