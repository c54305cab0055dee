#include "objective/class_counts.hpp"

#include "objective/scorecard.hpp"

namespace covey {
namespace {

void add_to(ClassCount& sum, const ClassCount& more) {
  sum = {sum.actual + more.actual, sum.predicted + more.predicted, sum.correct + more.correct};
}

}  // namespace

Json ClassCount::json() const {
  return Json::object({{"samples", static_cast<Index>(actual)},
                       {"precision", precision()},
                       {"recall", recall()},
                       {"f1", f1()}});
}

void ClassCounts::add(const ClassCounts& more) {
  for (std::size_t i = 0; i < size(); ++i) add_to((*this)[i], more[i]);
}

ClassCounts ClassCounts::summed(const Group& group) const {
  ClassCounts all = *this;
  group.sum(std::span(reinterpret_cast<double*>(all.data()), 3 * size()));
  return all;
}

ClassCount ClassCounts::total() const {
  ClassCount sum;
  for (const ClassCount& one : *this) add_to(sum, one);
  return sum;
}

Json ClassCounts::json() const {
  std::vector<Json> rows;
  for (const auto& [actual, predicted, correct] : *this)
    rows.push_back(Json::array({actual, predicted, correct}));
  return Json::array(rows);
}

ClassCounts ClassCounts::from(const Json& json) {
  ClassCounts counts;
  for (const Json& row : json.items()) {
    std::vector<double> three = numbers_in(row);
    three.resize(3);
    counts.push_back({three[0], three[1], three[2]});
  }
  return counts;
}

}  // namespace covey
