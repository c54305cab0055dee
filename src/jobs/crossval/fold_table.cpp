#include "jobs/crossval/fold_table.hpp"

#include <algorithm>
#include <cmath>

#include "base/csv.hpp"
#include "base/spread.hpp"
#include "base/table.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

constexpr std::string_view kValidation = "val_";

Scores scores_of(const JobRecord& fold) {
  return fold.state() == JobState::done ? Scores(fold.json(), kValidation) : Scores();
}

Row text_row(const std::string& title, const Scores& scores, std::span<const ScoreKind> kinds) {
  Row row{title};
  for (const ScoreKind& kind : kinds)
    row.push_back(scores.has(kind) ? kind.text(scores[kind]) : "");
  return row;
}

/// The basic scores come before the count of samples, and the further ones after it.
template <class Cell>
std::string csv_row(std::string row, const std::string& samples, std::span<const Scores> all,
                    const Cell& cell) {
  for (const ScoreKind& kind : basic_kinds_in(all)) row += ',' + cell(kind);
  row += ',' + samples;
  for (const ScoreKind& kind : further_kinds_in(all)) row += ',' + cell(kind);
  return row + '\n';
}

}  // namespace

FoldTable::FoldTable(std::vector<JobRecord> records, Index first_fold)
    : records_(std::move(records)), first_fold_(first_fold) {
  for (const ScoreKind& kind : kinds_in(all_scores())) {
    std::vector<double> values;
    values.reserve(records_.size());
    for (const JobRecord& record : records_) values.push_back(scores_of(record)[kind]);
    const Spread spread = spread_of(values);
    mean_[kind] = spread.mean;
    deviation_[kind] = spread.deviation;
  }
}

std::vector<Scores> FoldTable::all_scores() const {
  std::vector<Scores> all(records_.size());
  std::ranges::transform(records_, all.begin(), scores_of);
  return all;
}

std::string FoldTable::text() const {
  std::vector<Row> rows{{"fold"}};
  const std::vector<ScoreKind> kinds = kinds_in(all_scores());
  for (const ScoreKind& kind : kinds) rows.front().push_back(kind.key());
  rows.front().emplace_back("samples");
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const std::string title = std::to_string(fold++);
    if (record.state() != JobState::done) {
      rows.push_back({title, record.status()});
      continue;
    }
    rows.push_back(text_row(title, scores_of(record), kinds));
    rows.back().push_back(with_commas(std::llround(record.number("val_samples"))));
  }
  if (deviation_.exist()) {
    rows.push_back(text_row("mean", mean_, kinds));
    rows.push_back(text_row("std", deviation_, kinds));
  }
  return table_text(rows, 1);
}

std::string FoldTable::csv() const {
  const std::vector<Scores> all = all_scores();
  std::string text = csv_row("fold", "val_samples", all, [](const ScoreKind& kind) {
    return csv_field(kind.key(kValidation));
  });
  const auto add = [&](const std::string& title, const Scores& scores) {
    text += csv_row(title, scores.samples > 0 ? std::to_string(scores.samples) : "", all,
                    [&](const ScoreKind& kind) {
                      return scores.has(kind) ? fmt::format("{}", scores[kind]) : "";
                    });
  };
  for (Index fold = first_fold_; const Scores& scores : all) add(std::to_string(fold++), scores);
  add("mean", mean_);
  add("std", deviation_);
  return text;
}

Json FoldTable::json() const {
  std::vector<Json> folds;
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const Json samples =
        record.state() == JobState::done ? record.json().at("val_samples") : Json();
    folds.push_back(Json::object({{"fold", fold++}, {"status", record.status()}})
                        .with(scores_of(record).json(kValidation))
                        .with(Json::object({{"val_samples", samples},
                                            {"fingerprint", record.json().at("fingerprint")}})));
  }
  Json all =
      Json::object({{"finished", Json::boolean(mean_.exist())}, {"folds", Json::array(folds)}});
  for (const ScoreKind& kind : mean_.kinds()) {
    if (!kind.output.empty() && !mean_.has(kind)) continue;
    all = all.with(
        Json::object({{kind.key("mean_"), mean_[kind]}, {kind.key("std_"), deviation_[kind]}}));
  }
  return all;
}

}  // namespace covey
