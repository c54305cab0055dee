// How a scorecard of classes is shown in a report.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "objective/classification/class_scorecard.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

constexpr std::size_t kMostInMatrix = 20;
constexpr std::size_t kShownOfMany = 14;
constexpr std::size_t kMostListed = 1000;

double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// Each score is NaN where it would divide by zero.
struct ClassScore {
  Index samples = 0, predicted = 0, correct = 0;

  double precision() const { return ratio(correct, predicted); }
  double recall() const { return ratio(correct, samples); }
  double f1() const { return ratio(2 * correct, samples + predicted); }
};

class Sections {
 public:
  explicit Sections(const ClassScorecard& card) : card_(card), scores_(card.classes.size()) {
    for (const auto& [cell, count] : card.confusion) {
      const auto [label, prediction] = cell;
      scores_[label].samples += count;
      scores_[prediction].predicted += count;
      if (label == prediction) scores_[label].correct = count;
    }
  }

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
                                          shown.size(), with_commas(std::ssize(scores_)));
    return page::card(
        "Confusion matrix",
        (are_many() ? which : "") + "Counts of samples, shaded by their share of the row.",
        markup("<div class='{}' style='--cell:{}px'>{}</div>", fit_across(shown) ? "" : "turned",
               std::clamp<Index>(380 / std::ssize(shown), 26, 110),
               page::table("confusion", head, rows)));
  }

  Markup classes() const {
    const std::string averages = fmt::format(
        "Averaged over the classes, recall is {} and F1 is {}.",
        page::percent(mean_of(&ClassScore::recall), 1), page::percent(mean_of(&ClassScore::f1), 1));
    if (!are_many()) {
      return page::card("Scores by class", averages, class_table("class-scores", all_classes()));
    }
    const std::vector<Index> listed = weakest(kMostListed);
    Markup tables = class_table("class-scores", weakest(kShownOfMany));
    tables += markup("<details><summary>{} {} classes, the weakest first</summary>{}</details>",
                     listed.size() < scores_.size() ? "A list of" : "All",
                     with_commas(std::ssize(listed)), class_table("more-class-scores", listed));
    return page::card("The weakest classes", averages, tables);
  }

  Markup mistakes() const {
    if (card_.mistakes.empty()) return markup("<p>There are none: every sample is right.</p>");
    Markup figures;
    for (const ClassScorecard::Mistake& mistake : card_.mistakes) figures += figure(mistake);
    return markup(
        "<p>The wrong answers with the highest loss. Each has its label, what the model said and "
        "how sure it was, and its index in the data.</p>"
        "<div class='card mistakes'>{}</div>\n",
        figures);
  }

 private:
  bool are_many() const { return scores_.size() > kMostInMatrix; }
  Markup name(Index i) const { return page::name(card_.classes[i]); }

  /// Whether their names have room above the columns of the matrix without being turned.
  bool fit_across(const std::vector<Index>& shown) const {
    const auto is_short = [&](Index i) { return card_.classes[i].size() <= 2; };
    return !are_many() && (shown.size() <= 3 || std::ranges::all_of(shown, is_short));
  }

  std::vector<Index> all_classes() const {
    std::vector<Index> all(scores_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// By F1. Those that have no samples come last.
  std::vector<Index> weakest(std::size_t most) const {
    std::vector<Index> order = all_classes();
    std::ranges::stable_sort(
        order, {}, [&](Index i) { return scores_[i].samples > 0 ? scores_[i].f1() : INFINITY; });
    order.resize(std::min(order.size(), most));
    return order;
  }

  /// Both classes of the commonest mistakes, so that such pairs lie side by side.
  std::vector<Index> most_confused() const {
    std::set<std::tuple<Index, Index, Index>> by_count;
    for (const auto& [cell, count] : card_.confusion) {
      if (cell.first != cell.second) by_count.emplace(-count, cell.first, cell.second);
    }
    std::vector<Index> chosen;
    for (const auto& [count, label, prediction] : by_count) {
      if (chosen.size() + 2 > kShownOfMany) break;
      for (const Index i : {label, prediction}) {
        if (std::ranges::count(chosen, i) == 0) chosen.push_back(i);
      }
    }
    return chosen;
  }

  Markup matrix_row(Index label, const std::vector<Index>& shown) const {
    const Index samples = scores_[label].samples;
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

  Markup class_table(const char* id, const std::vector<Index>& shown) const {
    Markup rows;
    for (const Index i : shown) {
      const ClassScore& score = scores_[i];
      rows += markup("<tr><th>{}<td>{}<td>{}<td>{}<td>{}<td class='wide'>{}</tr>\n", name(i),
                     with_commas(score.samples), page::percent(score.precision(), 1),
                     page::percent(score.recall(), 1), page::percent(score.f1(), 1),
                     page::bar(score.f1()));
    }
    return page::table(
        id,
        markup("<th class='left'>class<th>samples<th>precision<th>recall<th>F1<th class='wide'>"),
        rows);
  }

  /// Over the classes for which it exists.
  double mean_of(double (ClassScore::*score)() const) const {
    double sum = 0, count = 0;
    for (const ClassScore& one : scores_) {
      if (std::isnan((one.*score)())) continue;
      sum += (one.*score)();
      ++count;
    }
    return sum / count;
  }

  Markup figure(const ClassScorecard::Mistake& mistake) const {
    return markup(
        "<figure><img alt='Sample {0}' src='data:image/png;base64,{1}'><figcaption><b>{2}</b>"
        "<span class='wrong'>→{3}</span><span class='note'>{4} · #{0}</span></figcaption>"
        "</figure>\n",
        mistake.index, mistake.png, name(mistake.label), name(mistake.prediction),
        page::percent(mistake.probability, 1));
  }

  const ClassScorecard& card_;
  std::vector<ClassScore> scores_;
};

}  // namespace

Markup ClassScorecard::sections(const std::string& scorer) const {
  const Sections parts(*this);
  Markup all = page::section(
      "classes", "Classes",
      markup("<p>{}, as scored by {}: {} are right.</p>{}", counted(samples(), data + " image"),
             scorer, page::percent(accuracy()), page::cards({parts.matrix(), parts.classes()})));
  return all += page::section("mistakes", "Worst mistakes", parts.mistakes());
}

Markup ClassScorecard::missing(const std::string& excuse) {
  return page::section(
      "classes", "Classes",
      page::notice(
          "The confusion matrix, the scores by class and the worst mistakes are left out: " +
          excuse));
}

}  // namespace covey
