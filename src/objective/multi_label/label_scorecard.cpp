#include "objective/multi_label/label_scorecard.hpp"

#include "objective/class_table.hpp"
#include "page/page.hpp"

namespace covey {

bool LabelScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const LabelScorecard*>(&other);
  if (more == nullptr || more->labels != labels) return false;
  samples += more->samples;
  counts.add(more->counts);
  roc.add(more->roc);
  return true;
}

Json LabelScorecard::details() const {
  return Json::object({{"kind", kKind},
                       {"samples", samples},
                       {"labels", json_of_all(labels)},
                       {"counts", counts.json()},
                       {"roc", roc.json()}});
}

std::unique_ptr<LabelScorecard> LabelScorecard::from(const Json& json) {
  auto card = std::make_unique<LabelScorecard>();
  card->samples = count_in(json.at("samples"));
  card->labels = texts_in(json.at("labels"));
  card->counts = ClassCounts::from(json.at("counts"));
  card->roc = RocCurves::from(json.at("roc"), std::ssize(card->labels));
  return card->counts.size() == card->labels.size() ? std::move(card) : nullptr;
}

Markup LabelScorecard::sections(const std::string& scorer) const {
  const ClassTable table{ClassTable::Of::labels, labels, counts};
  return page::section(
      "classes", "Labels",
      markup("<p>{}. A label counts as predicted above a "
             "probability of one half.</p>{}",
             scored(samples, scorer), page::cards({table.card(), roc.card(labels)})));
}

}  // namespace covey
