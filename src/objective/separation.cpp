#include "objective/separation.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "page/style.hpp"

namespace covey {
namespace {

struct Positive {
  std::int32_t which;
  float probability;
};

/// A class's negatives lie in the gaps between its sorted positives, or are tied with one.
/// `counts` has how many are at least as high as just i positives, for each i, and last the ties.
Separation::Result result_of(std::span<const float> positives, std::span<const double> counts) {
  const auto total = static_cast<double>(positives.size());
  double negatives = 0, false_before = 0, precisions = 0;
  for (std::size_t i = positives.size(), end = i; i > 0; --i) {
    negatives += counts[i];
    false_before += negatives;
    if (i > 1 && positives[i - 2] == positives[i - 1]) continue;  // one threshold for them all
    const double found = total - static_cast<double>(i - 1);
    precisions +=
        static_cast<double>(std::exchange(end, i - 1) - (i - 1)) * found / (found + negatives);
  }
  const double pairs = total * (negatives + counts.front());
  return {1 - (false_before - counts.back() / 2) / pairs, total > 0 ? precisions / total : 0};
}

}  // namespace

std::vector<std::vector<float>> Separation::all_positives(const Group& group) const {
  std::string mine;
  for (std::int32_t which = 0; which < std::ssize(positives_); ++which) {
    for (const float probability : positives_[which]) {
      const Positive one{which, probability};
      mine.append(reinterpret_cast<const char*>(&one), sizeof one);
    }
  }
  std::vector<std::vector<float>> all(positives_.size());
  for (const std::string& bytes : group.gather_all(mine)) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Positive)) {
      Positive one{};
      std::memcpy(&one, &bytes[at], sizeof one);
      all[one.which].push_back(one.probability);
    }
  }
  for (std::vector<float>& of_class : all) std::ranges::sort(of_class);
  return all;
}

std::vector<Separation::Result> Separation::results(const Group& group) const {
  const std::vector<std::vector<float>> positives = all_positives(group);
  std::vector<double> counts;
  for (std::size_t which = 0; which < positives.size(); ++which) {
    const std::vector<float>& sorted = positives[which];
    const std::size_t first = counts.size();
    counts.resize(first + sorted.size() + 2);
    for (const float negative : negatives_[which]) {
      const auto tied = std::ranges::equal_range(sorted, negative);
      ++counts[first + (tied.end() - sorted.begin())];
      counts.back() += static_cast<double>(tied.size());
    }
  }
  group.sum(counts);

  std::vector<Result> results;
  for (std::span<const double> rest = counts; const std::vector<float>& sorted : positives) {
    results.push_back(result_of(sorted, rest.first(sorted.size() + 2)));
    rest = rest.subspan(sorted.size() + 2);
  }
  return results;
}

RocCurves Separation::curves() const {
  RocCurves curves;
  for (Index which = 0; which < std::ssize(positives_); ++which) {
    const Index curve = positives_.size() <= kColours ? which : RocCurves::kPooled;
    for (const float probability : positives_[which]) curves.count(curve, true, probability);
    for (const float probability : negatives_[which]) curves.count(curve, false, probability);
  }
  return curves;
}

}  // namespace covey
