#include "objective/roc.hpp"

#include <algorithm>
#include <cmath>

#include "objective/scorecard.hpp"
#include "page/page.hpp"
#include "page/style.hpp"

namespace covey {
namespace {

/// Not finite if there are no positives or no negatives.
std::vector<Point> curve_of(const std::vector<double>& counts) {
  std::vector<Point> points{{0, 0}};
  for (Index i = std::ssize(counts) - 2; i >= 0; i -= 2) {
    if (counts[i] + counts[i + 1] == 0) continue;
    points.push_back({points.back().x + counts[i], points.back().y + counts[i + 1]});
  }
  const Point all = points.back();
  for (Point& point : points) point = {point.x / all.x, point.y / all.y};
  return points;
}

}  // namespace

// The bins are narrowest in the middle, and still tell the surest answers apart.
void RocCurves::count(Index curve, bool is_positive, double probability) {
  const double place = std::asinh(std::log(probability / (1 - probability))) / 8 + 0.5;
  const auto bin = static_cast<Index>(std::clamp<double>(place * kBins, 0, kBins - 1));
  ++counts_.try_emplace(curve, 2 * kBins).first->second[2 * bin + (is_positive ? 1 : 0)];
}

void RocCurves::add(const RocCurves& more) {
  for (const auto& [curve, counts] : more.counts_) {
    std::vector<double>& sums = counts_.try_emplace(curve, 2 * kBins).first->second;
    std::ranges::transform(sums, counts, sums.begin(), std::plus());
  }
}

Markup RocCurves::card(const std::vector<std::string>& names) const {
  Chart chart{"ROC curves",
              {"false positive rate", Chart::Scale::percent, 0, 1},
              {"true positive rate", Chart::Scale::percent, 0, 1},
              {},
              {300, 340}};
  for (const auto& [curve, counts] : counts_) {
    chart.series.push_back({curve == kPooled ? "all together" : names[curve], curve_of(counts),
                            chart.series.size() % kColours, Chart::Style::plain});
  }
  return page::card(chart);
}

Json RocCurves::json() const {
  std::vector<Json> curves;
  curves.reserve(counts_.size());
  for (const auto& [curve, counts] : counts_) {
    curves.push_back(
        Json::object({{"class", curve},
                      {"counts", json_of_all(std::vector<Index>(counts.begin(), counts.end()))}}));
  }
  return Json::array(curves);
}

RocCurves RocCurves::from(const Json& json, Index classes) {
  RocCurves all;
  for (const Json& item : json.items()) {
    const Index curve = item.integer_at("class").value_or(classes);
    const std::vector<double> counts = numbers_in(item.at("counts"));
    if (curve >= kPooled && curve < classes && std::ssize(counts) == 2 * kBins)
      all.counts_[curve] = counts;
  }
  return all;
}

}  // namespace covey
