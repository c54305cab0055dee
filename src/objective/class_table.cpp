#include "objective/class_table.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "objective/scorer.hpp"
#include "page/page.hpp"
#include "page/thumbnail.hpp"

namespace covey {

Markup ClassTable::card() const {
  constexpr std::size_t kMostListed = 1000;
  const std::string noun = is_of_labels() ? "label" : "class";
  const std::string nouns = is_of_labels() ? "labels" : "classes";
  const bool of_masks = is_of_masks();
  const std::string averages = fmt::format(
      "Averaged over the {}, {} is {} and {} is {}.", nouns, of_masks ? "IoU" : "recall",
      page::percent(macro_average(counts, of_masks ? &ClassCount::iou : &ClassCount::recall), 1),
      of_masks ? "Dice" : "F1", page::percent(macro_average(counts, &ClassCount::f1), 1));
  if (counts.size() <= kMostShownWhole) {
    std::vector<Index> all(counts.size());
    std::iota(all.begin(), all.end(), 0);
    return page::card("Scores by " + noun, averages, table("class-scores", all));
  }
  const std::vector<Index> listed = weakest(kMostListed);
  Markup tables = table("class-scores", weakest(kShownOfMany));
  tables += markup("<details><summary>{} {} {}, the weakest first</summary>{}</details>",
                   listed.size() < counts.size() ? "A list of" : "All",
                   with_commas(std::ssize(listed)), nouns, table("more-class-scores", listed));
  return page::card("The weakest " + nouns, averages, tables);
}

std::vector<Index> ClassTable::weakest(std::size_t most) const {
  std::vector<Index> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](Index i) { return counts[i].actual > 0 ? counts[i].f1() : INFINITY; });
  order.resize(std::min(order.size(), most));
  return order;
}

Markup ClassTable::table(const char* id, const std::vector<Index>& shown) const {
  const bool of_masks = is_of_masks();
  Markup rows;
  for (const Index i : shown) {
    const ClassCount& count = counts[i];
    const Index colour = is_of_labels() ? i + 1 : i;  // the background has none
    const Markup tint =
        markup("<i class='swatch{}' style='color:{}'></i>", colour > 0 ? "" : " none",
               Thumbnail::tint_of(std::max<Index>(colour, 1)));
    rows += markup("<tr><th>{}{}<td>{}<td>{}<td>{}{}<td>{}<td class='wide'>{}</tr>\n",
                   of_masks ? tint : Markup(), page::name(names[i]), page::whole(count.actual),
                   page::percent(count.precision(), 1), page::percent(count.recall(), 1),
                   of_masks ? markup("<td>{}", page::percent(count.iou(), 1)) : Markup(),
                   page::percent(count.f1(), 1), page::bar(count.f1()));
  }
  const Markup head = markup("<th class='left'>{}<th>{}<th>precision<th>recall{}<th class='wide'>",
                             is_of_labels() ? "label" : "class", of_masks ? "pixels" : "samples",
                             of_masks ? markup("<th>IoU<th>Dice") : markup("<th>F1"));
  return page::table(id, head, rows);
}

}  // namespace covey
