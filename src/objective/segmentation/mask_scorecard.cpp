#include "objective/segmentation/mask_scorecard.hpp"

#include "objective/class_table.hpp"
#include "page/page.hpp"

namespace covey {

bool MaskScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const MaskScorecard*>(&other);
  if (more == nullptr || more->classes != classes) return false;
  samples += more->samples;
  counts.add(more->counts);
  gallery.add(more->gallery);
  return true;
}

Json MaskScorecard::details() const {
  return Json::object({{"kind", kKind},
                       {"samples", samples},
                       {"classes", json_of_all(classes)},
                       {"counts", counts.json()},
                       {"examples", gallery.json()}});
}

std::unique_ptr<MaskScorecard> MaskScorecard::from(const Json& json) {
  auto card = std::make_unique<MaskScorecard>();
  card->samples = count_in(json.at("samples"));
  card->classes = texts_in(json.at("classes"));
  card->counts = ClassCounts::from(json.at("counts"));
  card->gallery = Gallery::from(json.at("examples"));
  return card->counts.size() == card->classes.size() ? std::move(card) : nullptr;
}

Markup MaskScorecard::sections(const std::string& scorer) const {
  const ClassTable table{ClassTable::Of::masks, classes, counts};
  Markup all =
      page::section("classes", "Classes",
                    markup("<p>{}: {} of the pixels are right.</p>{}", scored(samples, scorer),
                           page::percent(counts.total().recall()), page::cards({table.card()})));
  return all += gallery.section(
             "Samples from all over the data, with the masks in the colours of the table above.");
}

}  // namespace covey
