#include "objective/regression/regression.hpp"
#include "objective/regression/value_example.hpp"
#include "objective/regression/value_scorecard.hpp"
#include "objective/scorer.hpp"
#include "page/thumbnail.hpp"

namespace covey {
namespace {

/// What is summed for each output. Targets count from one of their own, so that the sum of their
/// squares does not lose their spread.
enum Sum : std::uint8_t { kCount, kAbsoluteError, kSquaredError, kTarget, kSquaredTarget, kSums };

struct Errors {
  double mae = 0, rmse = 0, r2 = 0;

  /// As in scikit-learn, constant targets give an R² of 1 if they are met, and else of 0.
  static Errors of(std::span<const ExactSum> sums) {
    const double count = sums[kCount].value(), squared = sums[kSquaredError].value();
    const double spread = sums[kSquaredTarget].value() - std::pow(sums[kTarget].value(), 2) / count;
    const double r2 = spread > 0 ? 1 - squared / spread : squared == 0 ? 1 : 0;
    return {sums[kAbsoluteError].value() / count, std::sqrt(squared / count), count > 1 ? r2 : NAN};
  }
};

class ValueScorer final : public Scorer {
 public:
  ValueScorer(const Objective& of, const Dataset& on)
      : Scorer(of, on), width_(task.outputs()), origins_(known_targets(0)), sums_(kSums * width_) {
    origins_.resize(width_);
    std::ranges::replace_if(origins_, [](double value) { return std::isnan(value); }, 0);
    card_.outputs = width_;
    for (Index c = 0; c < std::min(width_, ValueScorecard::kMostValues); ++c) {
      card_.values.push_back({task.classes.names[c]});
    }
  }

 private:
  void judge(Index sample, std::span<const double> values) override {
    const std::vector<double> targets = known_targets(sample);
    for (Index c = 0; c < width_; ++c) {
      std::array<double, kSums> own{};
      for (Index i = c; i < std::ssize(targets); i += width_) {
        if (std::isnan(targets[i])) continue;
        range_.add({targets[i], targets[i]});
        const double error = values[i] - targets[i], target = targets[i] - origins_[c];
        const std::array<double, kSums> terms{1, std::abs(error), error * error, target,
                                              target * target};
        for (int k = 0; k < kSums; ++k) own[k] += terms[k];
      }
      for (int k = 0; k < kSums; ++k) sums_[c * kSums + k] += own[k];
    }
    ++card_.samples;
    keep_points(sample, targets, values);
    if (!task.is_per_pixel() || !Gallery::wants(sample, data.size())) return;
    if (auto example =
            value_example(data.inputs, data.row(sample), data.targets.shape_of(data.row(sample)),
                          targets, values, task.classes.names.front()))
      card_.gallery.add(std::move(*example));
  }

  /// Of every so many pixels, counted through all samples. An odd step avoids keeping one column.
  void keep_points(Index sample, std::span<const double> targets, std::span<const double> values) {
    const Index pixels = data.targets.shape.pixels(), first = sample * pixels;
    const Index step = divide_up(data.size() * pixels, ValueScorecard::kMostPoints) | 1;
    for (Index pixel = round_up(first, step) - first; pixel * width_ < std::ssize(targets);
         pixel += step) {
      for (Index i = pixel * width_; ValueScorecard::Value& value : card_.values) {
        if (!std::isnan(targets[i])) value.points.push_back({targets[i], values[i]});
        ++i;
      }
    }
  }

  /// Of all channels together. The peak is how far the targets reach. Collective.
  double psnr(const Group& group) const {
    double count = 0, squared = 0;
    for (Index c = 0; c < width_; ++c) {
      count += sums_[c * kSums + kCount].value();
      squared += sums_[c * kSums + kSquaredError].value();
    }
    const auto [least, most] = range_.over_ranks(group);
    return most > least ? 10 * std::log10((most - least) * (most - least) * count / squared) : NAN;
  }

  std::vector<Json> conclude(const Group& group, Scores& scores) override {
    group.sum(ExactSum::digits_of(sums_));
    std::vector<Errors> all;
    std::vector<Json> each;
    for (Index c = 0; c < width_; ++c) {
      const auto [mae, rmse, r2] =
          all.emplace_back(Errors::of(std::span(sums_).subspan(c * kSums, kSums)));
      each.push_back(Json::object({{"mae", mae}, {"rmse", rmse}, {"r2", r2}}));
    }
    scores[kMae] = macro_average(all, &Errors::mae);
    scores[kRmse] = macro_average(all, &Errors::rmse);
    scores[kR2] = macro_average(all, &Errors::r2);
    if (task.is_per_pixel()) scores[kPsnr] = psnr(group);
    return each;
  }

  std::unique_ptr<Scorecard> own_card() const override {
    return std::make_unique<ValueScorecard>(card_);
  }

  Index width_;
  std::vector<double> origins_;
  std::vector<ExactSum> sums_;
  ValueRange range_;  ///< of the targets
  ValueScorecard card_;
};

}  // namespace

std::unique_ptr<Scorer> Regression::scorer(const Dataset& data) const {
  return std::make_unique<ValueScorer>(*this, data);
}

}  // namespace covey
