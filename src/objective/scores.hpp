#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"

/// Scores by name. Whoever logs, stores, ranks or draws them goes through the lists below, and so
/// need not know what they mean.
namespace covey {

class Group;

struct ScoreKind {
  std::size_t index;  ///< in kScores
  std::string_view name;
  std::string_view total_name;  ///< of its sum over samples, in checkpoints
  bool is_share;                ///< it lies from 0 to 1, and is shown in percent
  bool higher_is_better;

  /// "val_loss", for the prefix "val_".
  std::string key(std::string_view prefix = "") const { return std::string(prefix).append(name); }
  /// "0.3127", or "88.60%".
  std::string text(double value) const;
  /// A number that is the lower the better the value is, and highest for NaN.
  double badness(double value) const;
};

inline constexpr ScoreKind kLoss{0, "loss", "loss_sum", false, false};
inline constexpr ScoreKind kAccuracy{1, "accuracy", "correct", true, true};

inline constexpr std::array kScores{kLoss, kAccuracy};
/// Those by which runs are compared, the weightiest first.
inline constexpr std::array kRankedScores{kAccuracy, kLoss};

/// A value of each score. It is NaN, and null in JSON, where there is none.
class Scores {
 public:
  Scores();
  /// From the members of an object whose keys begin with `prefix`.
  Scores(const Json& object, std::string_view prefix);

  double operator[](const ScoreKind& kind) const { return values_[kind.index]; }
  double& operator[](const ScoreKind& kind) { return values_[kind.index]; }
  /// Whatever is scored has a loss.
  bool exist() const;

  /// Sorts the best first.
  std::array<double, kRankedScores.size()> rank_key() const;

  /// "loss 0.3127, accuracy 88.60%"
  std::string text() const;
  Json json(std::string_view prefix = "") const;

 private:
  std::array<double, kScores.size()> values_;
};

/// Scores summed over samples.
struct Tally {
  std::array<double, kScores.size()> totals{};
  double samples = 0;

  /// From a row of these `kinds` for each sample. The other scores do not exist.
  static Tally of(std::span<const ScoreKind> kinds, std::span<const double> rows);

  double total(const ScoreKind& kind) const { return totals[kind.index]; }
  double mean(const ScoreKind& kind) const { return total(kind) / samples; }
  Scores means() const;
  /// The means, and the count as "samples".
  Json json(std::string_view prefix = "") const;

  Tally& operator+=(const Tally& more);
  /// Adds up the tallies of all ranks, and in the same message `others`. Collective.
  void sum_over(const Group& group, std::span<double> others = {});
};

}  // namespace covey
