// How a scorecard of classes is shown in a report.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "objective/class_table.hpp"
#include "objective/classification/class_scorecard.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

class Sections {
 public:
  explicit Sections(const ClassScorecard& card) : card_(card), counts_(card.counts()) {}

  Markup matrix() const {
    const std::vector<Index> shown = are_many() ? most_confused() : all_classes();
    if (shown.empty()) return {};
    Markup head = markup("<th class='corner'>predicted →<br>label ↓</th>");
    Markup rows;
    for (const Index i : shown) {
      head += markup("<th>{}</th>", name(i));
      rows += matrix_row(i, shown);
    }
    if (are_many()) head += markup("<th><bdi><i>all others</i></bdi></th>");
    const std::string which = fmt::format("The {} of {} classes that are confused most. ",
                                          shown.size(), with_commas(std::ssize(counts_)));
    return page::card(
        "Confusion matrix",
        (are_many() ? which : "") + "Counts of samples, shaded by their share of the row.",
        markup("<div class='{}' style='--cell:{}px'>{}</div>", fit_across(shown) ? "" : "turned",
               std::clamp<Index>(380 / std::ssize(shown), 26, 110),
               page::table("confusion", head, rows)));
  }

  Markup mistakes() const {
    if (card_.mistakes.empty()) return markup("<p>There are none: every sample is right.</p>");
    Markup figures;
    for (const ClassScorecard::Mistake& mistake : card_.mistakes) figures += figure(mistake);
    return markup(
        "<p>The wrong answers with the highest loss. Each has its label, what the model said and "
        "how sure it was, and its file or its index in the data.</p>"
        "<div class='card mistakes'>{}</div>\n",
        figures);
  }

 private:
  bool are_many() const { return counts_.size() > ClassTable::kMostShownWhole; }
  Markup name(Index i) const { return page::name(card_.classes[i]); }

  /// Whether their names have room above the columns of the matrix without being turned.
  bool fit_across(const std::vector<Index>& shown) const {
    const auto is_short = [&](Index i) { return card_.classes[i].size() <= 2; };
    return !are_many() && (shown.size() <= 3 || std::ranges::all_of(shown, is_short));
  }

  std::vector<Index> all_classes() const {
    std::vector<Index> all(counts_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// Both classes of the commonest mistakes, so that such pairs lie side by side.
  std::vector<Index> most_confused() const {
    std::set<std::tuple<Index, Index, Index>> by_count;
    for (const auto& [cell, count] : card_.confusion) {
      if (cell.first != cell.second) by_count.emplace(-count, cell.first, cell.second);
    }
    std::vector<Index> chosen;
    for (const auto& [count, label, prediction] : by_count) {
      if (chosen.size() + 2 > ClassTable::kShownOfMany) break;
      for (const Index i : {label, prediction}) {
        if (std::ranges::count(chosen, i) == 0) chosen.push_back(i);
      }
    }
    return chosen;
  }

  Markup matrix_row(Index label, const std::vector<Index>& shown) const {
    const Index samples = std::llround(counts_[label].actual);
    const auto cell = [&](Index count, bool is_hit) {
      if (count == 0) return markup("<td></td>");
      // The root lets the few mistakes of a good model show.
      return markup("<td class='{}' style='--v:{:.2f}' title='{} of the row'>{}</td>",
                    is_hit ? "hit" : "", 0.62 * std::sqrt(ratio(count, samples)),
                    page::percent(ratio(count, samples), 1), count);
    };
    Markup cells;
    Index others = samples;
    for (const Index prediction : shown) {
      const auto found = card_.confusion.find({label, prediction});
      const Index count = found == card_.confusion.end() ? 0 : found->second;
      cells += cell(count, label == prediction);
      others -= count;
    }
    if (are_many()) cells += cell(others, false);
    return markup("<tr><th>{}</th>{}</tr>\n", name(label), cells);
  }

  Markup figure(const ClassScorecard::Mistake& mistake) const {
    return markup(
        "<figure><img alt='Sample {0}' src='data:image/png;base64,{1}'><figcaption><b>{2}</b>"
        "<span class='wrong'>→{3}</span><span class='note'>{4} · {5}</span></figcaption>"
        "</figure>\n",
        mistake.index, mistake.png, name(mistake.label), name(mistake.prediction),
        page::percent(mistake.probability, 1),
        page::name(mistake.file.empty() ? fmt::format("#{}", mistake.index) : mistake.file));
  }

  const ClassScorecard& card_;
  ClassCounts counts_;
};

}  // namespace

Markup ClassScorecard::sections(const std::string& scorer) const {
  const Sections parts(*this);
  const ClassCounts each = counts();
  const ClassTable table{ClassTable::Of::classes, classes, each};
  Markup all = page::section(
      "classes", "Classes",
      markup("<p>{}: {} are right.</p>{}", scored(std::llround(each.total().actual), scorer),
             page::percent(each.total().recall()),
             page::cards({parts.matrix(), markup("<div class='stack'>{}{}</div>", table.card(),
                                                 roc.card(classes))})));
  return all += page::section("mistakes", "Worst mistakes", parts.mistakes());
}

}  // namespace covey
