#include "runtime/standardization.hpp"

#include <cmath>

#include "base/exact_sum.hpp"

namespace covey {

Normalization standardization_of(const Field& field, Index row) {
  return standardization_of(Group(), field, 1, [row](Index /*sample*/) { return row; });
}

// In two passes, since the values may lie far from zero.
Normalization standardization_of(const Group& group, const Field& field, Index count,
                                 const std::function<Index(Index)>& row_of,
                                 std::optional<double> ignored) {
  const Index channels = field.shape.channels();
  const Range share = Range{0, count}.part(group.rank(), group.size());
  const auto means_of = [&](const auto& term) {
    std::vector<ExactSum> totals(2 * channels);  // of each channel's terms, and their counts
    for (Index sample = share.begin; sample < share.end; ++sample) {
      const std::vector<double> values = field.numbers(row_of(sample));
      for (Index c = 0; c < channels; ++c) {
        double sum = 0, terms = 0;
        for (Index i = c; i < std::ssize(values); i += channels) {
          if (values[i] == ignored || std::isnan(values[i])) continue;
          sum += term(values[i], c);
          ++terms;
        }
        totals[c] += sum;
        totals[channels + c] += terms;
      }
    }
    group.sum(ExactSum::digits_of(totals));
    std::vector<double> means(channels);
    for (Index c = 0; c < channels; ++c) {
      means[c] = totals[c].value() / std::max(1.0, totals[channels + c].value());
    }
    return means;
  };
  const std::vector<double> mean = means_of([](double value, Index /*c*/) { return value; });
  std::vector<double> deviation =
      means_of([&](double value, Index c) { return (value - mean[c]) * (value - mean[c]); });
  for (Index c = 0; c < channels; ++c) {
    deviation[c] = std::sqrt(deviation[c]);
    if (deviation[c] <= 1e-12 * std::abs(mean[c])) deviation[c] = 1;
  }
  return {mean, deviation};
}

}  // namespace covey
