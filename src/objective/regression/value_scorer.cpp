#include "objective/regression/regression.hpp"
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
      : Scorer(of, on),
        width_(task.outputs()),
        origins_(data.targets.numbers(data.row(0))),
        sums_(kSums * width_) {
    origins_.resize(width_);
    std::ranges::replace_if(origins_, [&](double value) { return value == task.ignored; }, 0);
    card_.outputs = width_;
    for (Index c = 0; c < std::min(width_, ValueScorecard::kMostValues); ++c) {
      card_.values.push_back({task.classes.names[c]});
    }
  }

 private:
  void judge(Index sample, std::span<const double> values) override {
    const std::vector<double> targets = data.targets.numbers(data.row(sample));
    for (Index c = 0; c < width_; ++c) {
      std::array<double, kSums> own{};
      for (Index i = c; i < std::ssize(targets); i += width_) {
        if (targets[i] == task.ignored) continue;
        const double error = values[i] - targets[i], target = targets[i] - origins_[c];
        const std::array<double, kSums> terms{1, std::abs(error), error * error, target,
                                              target * target};
        for (int k = 0; k < kSums; ++k) own[k] += terms[k];
      }
      for (int k = 0; k < kSums; ++k) sums_[c * kSums + k] += own[k];
    }
    ++card_.samples;
    keep_points(sample, targets, values);
    if (task.is_per_pixel() && Gallery::wants(sample, data.size()))
      keep_example(sample, targets, values);
  }

  /// Of every so many pixels, counted through all samples. An odd step avoids keeping one column.
  void keep_points(Index sample, std::span<const double> targets, std::span<const double> values) {
    const Index pixels = data.targets.shape.pixels(), first = sample * pixels;
    const Index step = divide_up(data.size() * pixels, ValueScorecard::kMostPoints) | 1;
    for (Index pixel = round_up(first, step) - first; pixel < pixels; pixel += step) {
      for (Index i = pixel * width_; ValueScorecard::Value& value : card_.values) {
        if (targets[i] != task.ignored) value.points.push_back({targets[i], values[i]});
        ++i;
      }
    }
  }

  void keep_example(Index sample, std::span<const double> targets, std::span<const double> values) {
    std::vector<double> known;
    std::ranges::copy_if(targets, std::back_inserter(known),
                         [&](double x) { return x != task.ignored; });
    if (known.empty()) return;
    const auto [least, most] = std::ranges::minmax(known);
    const Thumbnail::View shaded{.longest_side = Gallery::kSide, .range = {{least, most}}};
    card_.gallery.add(
        Gallery::Example{data.row(sample),
                         fmt::format("The target runs from {:.4g} to {:.4g}.", least, most),
                         {Thumbnail::of_row(data.inputs, data.row(sample), {Gallery::kSide}).png(),
                          Thumbnail(targets, data.targets.shape, shaded).png(),
                          Thumbnail(values, data.targets.shape, shaded).png()}});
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
    return each;
  }

  std::unique_ptr<Scorecard> own_card() const override {
    return std::make_unique<ValueScorecard>(card_);
  }

  Index width_;
  std::vector<double> origins_;
  std::vector<ExactSum> sums_;
  ValueScorecard card_;
};

}  // namespace

std::unique_ptr<Scorer> Regression::scorer(const Dataset& data) const {
  return std::make_unique<ValueScorer>(*this, data);
}

}  // namespace covey
