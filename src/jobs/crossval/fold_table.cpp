#include "jobs/crossval/fold_table.hpp"

#include <cmath>

#include "base/spread.hpp"
#include "base/table.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

constexpr std::string_view kValidation = "val_";

Scores scores_of(const JobRecord& fold) {
  return fold.state() == JobState::done ? Scores(fold.json(), kValidation) : Scores();
}

Row text_row(const std::string& title, const Scores& scores) {
  Row row{title};
  for (const ScoreKind& kind : kScores) row.push_back(kind.text(scores[kind]));
  return row;
}

std::string csv_row(const std::string& title, const Scores& scores, const std::string& samples) {
  std::string row = title;
  for (const ScoreKind& kind : kScores) row += fmt::format(",{}", scores[kind]);
  return fmt::format("{},{}\n", row, samples);
}

}  // namespace

FoldTable::FoldTable(std::vector<JobRecord> records, Index first_fold)
    : records_(std::move(records)), first_fold_(first_fold) {
  for (const ScoreKind& kind : kScores) {
    std::vector<double> values;
    values.reserve(records_.size());
    for (const JobRecord& record : records_) values.push_back(scores_of(record)[kind]);
    const Spread spread = spread_of(values);
    mean_[kind] = spread.mean;
    deviation_[kind] = spread.deviation;
  }
}

std::string FoldTable::text() const {
  std::vector<Row> rows{{"fold"}};
  for (const ScoreKind& kind : kScores) rows.front().push_back(kind.key());
  rows.front().emplace_back("samples");
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const std::string title = std::to_string(fold++);
    if (record.state() != JobState::done) {
      rows.push_back({title, record.status()});
      continue;
    }
    rows.push_back(text_row(title, scores_of(record)));
    rows.back().push_back(with_commas(std::llround(record.number("val_samples"))));
  }
  if (deviation_.exist()) {
    rows.push_back(text_row("mean", mean_));
    rows.push_back(text_row("std", deviation_));
  }
  return table_text(rows, 1);
}

std::string FoldTable::csv() const {
  std::string text = "fold";
  for (const ScoreKind& kind : kScores) text += ',' + kind.key(kValidation);
  text += ",val_samples\n";
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    text += csv_row(std::to_string(fold++), scores_of(record),
                    fmt::format("{:.0f}", record.number("val_samples")));
  }
  return text + csv_row("mean", mean_, "") + csv_row("std", deviation_, "");
}

Json FoldTable::json() const {
  std::vector<Json> folds;
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const Json samples =
        record.state() == JobState::done ? record.json().at("val_samples") : Json();
    folds.push_back(Json::object({{"fold", fold++}, {"status", record.status()}})
                        .with(scores_of(record).json(kValidation))
                        .with(Json::object({{"val_samples", samples}})));
  }
  Json all =
      Json::object({{"finished", Json::boolean(mean_.exist())}, {"folds", Json::array(folds)}});
  for (const ScoreKind& kind : kRankedScores) {
    all = all.with(
        Json::object({{kind.key("mean_"), mean_[kind]}, {kind.key("std_"), deviation_[kind]}}));
  }
  return all;
}

}  // namespace covey
