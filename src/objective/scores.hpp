#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

/// Scores by name. Whoever logs, stores, ranks or draws them need not know what they mean.
namespace covey {

struct ScoreKind {
  enum class Scale : std::uint8_t {
    error,        ///< the lower the better
    share,        ///< from 0 to 1, and shown in percent
    coefficient,  ///< 1 at best
    decibels,     ///< the higher the better
    gain,         ///< likewise, in any unit
    plain         ///< nobody has said which way is better
  };

  std::string name;
  std::string title;  ///< for people
  Scale scale;
  bool is_brief = false;  ///< it is shown even where there is little room

  std::string output;  ///< that it is of, if the model has several

  /// Whether the model or a script computes it. It hides one of Covey's that has its name.
  bool is_own = false;

  /// One of those. It is better the way that Covey's of such a name is, unless "NAME:min" or
  /// "NAME:max" says.
  static ScoreKind own(std::string_view spelling);
  /// What `own` and `score_called` take: the key, with the direction where that does not tell it.
  std::string spelling() const;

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

  bool operator==(const ScoreKind& other) const { return key() == other.key(); }
};

inline const ScoreKind kLoss{"loss", "loss", ScoreKind::Scale::error, true};
inline const ScoreKind kAccuracy{"accuracy", "accuracy", ScoreKind::Scale::share, true};
inline const ScoreKind kBalancedAccuracy{"balanced_accuracy", "balanced accuracy",
                                         ScoreKind::Scale::share};
inline const ScoreKind kF1{"f1", "F1", ScoreKind::Scale::share};
inline const ScoreKind kAuc{"auc", "AUC", ScoreKind::Scale::coefficient, true};
inline const ScoreKind kAveragePrecision{"average_precision", "average precision",
                                         ScoreKind::Scale::coefficient};
inline const ScoreKind kMae{"mae", "MAE", ScoreKind::Scale::error, true};
inline const ScoreKind kRmse{"rmse", "RMSE", ScoreKind::Scale::error};
inline const ScoreKind kR2{"r2", "R²", ScoreKind::Scale::coefficient, true};
inline const ScoreKind kIou{"iou", "IoU", ScoreKind::Scale::share, true};
inline const ScoreKind kDice{"dice", "Dice", ScoreKind::Scale::share, true};

inline const ScoreKind kPsnr{"psnr", "PSNR", ScoreKind::Scale::decibels};
inline const ScoreKind kForegroundIou{"foreground_iou", "foreground IoU", ScoreKind::Scale::share};
inline const ScoreKind kForegroundDice{"foreground_dice", "foreground Dice",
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

/// One of Covey's, before whose name that of an output may stand, or any as "NAME:min" or
/// "NAME:max". A "val_" before it is dropped. Refuses all else.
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
  /// A kind that is the own of a model or a script gets a place.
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
  /// With several outputs, "outputs" lists their names. Own scores are there whatever the
  /// `kinds`, and "metrics" lists their spellings.
  Json json(std::string_view prefix = "", std::span<const ScoreKind> kinds = kScores) const;
  /// With the count too, as "samples".
  Json counted_json(std::string_view prefix = "") const;

 private:
  std::vector<std::string> outputs_;
  std::vector<ScoreKind> own_;
  std::map<std::string, double> values_;  ///< by their keys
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
