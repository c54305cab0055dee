#include "objective/segmentation/mask_scorecard.hpp"

#include "objective/class_table.hpp"
#include "page/page.hpp"

namespace covey {

double MaskScorecard::accuracy(const ClassCounts& counts, double entries) {
  return entries > 0 ? 1 - counts.total().mistakes() / entries : counts.total().recall();
}

bool MaskScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const MaskScorecard*>(&other);
  if (more == nullptr || more->classes != classes) return false;
  samples += more->samples;
  counts.add(more->counts);
  entries += more->entries;
  gallery.add(more->gallery);
  return true;
}

Json MaskScorecard::details() const {
  return Json::object({{"kind", kKind},
                       {"samples", samples},
                       {"classes", json_of_all(classes)},
                       {"counts", counts.json()},
                       {"entries", entries},
                       {"examples", gallery.json()}});
}

std::unique_ptr<MaskScorecard> MaskScorecard::from(const Json& json) {
  auto card = std::make_unique<MaskScorecard>();
  card->samples = count_in(json.at("samples"));
  card->classes = texts_in(json.at("classes"));
  card->counts = ClassCounts::from(json.at("counts"));
  card->entries = json.at("entries").number().value_or(0);
  card->gallery = Gallery::from(json.at("examples"));
  return card->counts.size() == card->classes.size() ? std::move(card) : nullptr;
}

Markup MaskScorecard::sections(const std::string& scorer) const {
  const bool overlap = entries > 0;
  const ClassTable table{overlap ? ClassTable::Of::overlapping_masks : ClassTable::Of::masks,
                         classes, counts};
  Markup all =
      page::section("classes", overlap ? "Labels" : "Classes",
                    markup("<p>{}: {} of the {} are right.</p>{}", scored(samples, scorer),
                           page::percent(accuracy(counts, entries)),
                           overlap ? "pixels' labels" : "pixels", page::cards({table.card()})));
  return all += gallery.section(fmt::format(
             "Samples from all over the data, with the masks in the colours of the table above.{}",
             overlap ? " Where they overlap, the later one is on top." : ""));
}

}  // namespace covey
