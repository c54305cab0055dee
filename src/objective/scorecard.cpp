#include "objective/scorecard.hpp"

#include <cmath>

#include "base/text.hpp"
#include "objective/classification/class_scorecard.hpp"
#include "objective/joint_scorecard.hpp"
#include "objective/multi_label/label_scorecard.hpp"
#include "objective/regression/value_scorecard.hpp"
#include "objective/segmentation/mask_scorecard.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

std::unique_ptr<Scorecard> card_of_kind(const Json& json) {
  const std::string kind = json.text_at("kind").value_or(ClassScorecard::kKind);
  if (kind == ClassScorecard::kKind) return ClassScorecard::from(json);
  if (kind == LabelScorecard::kKind) return LabelScorecard::from(json);
  if (kind == ValueScorecard::kKind) return ValueScorecard::from(json);
  if (kind == JointScorecard::kKind) return JointScorecard::from(json);
  if (kind == MaskScorecard::kKind) return MaskScorecard::from(json);
  return nullptr;
}

}  // namespace

Json Scorecard::json() const {
  return Json::object(
             {{"format_version", kFormatVersion}, {"step", step}, {"data", data}, {"noun", noun}})
      .with(details());
}

std::string Scorecard::scored(Index samples, const std::string& scorer) const {
  return fmt::format("{}, as scored by {}", counted(samples, data + ' ' + noun), scorer);
}

std::unique_ptr<Scorecard> stored_scorecard(const Json& json) {
  const std::optional<Index> version = json.integer_at("format_version");
  std::unique_ptr<Scorecard> card =
      version && version <= Scorecard::kFormatVersion ? card_of_kind(json) : nullptr;
  if (!card) return nullptr;
  card->step = count_in(json.at("step"));
  card->data = json.text_at("data").value_or("");
  card->noun = json.text_at("noun").value_or(card->noun);
  return card;
}

Markup missing_scorecard(const std::string& excuse) {
  return page::section(
      "classes", "Scores in detail",
      page::notice("The detailed scores and the examples are left out: " + excuse));
}

Index count_in(const Json& json) {
  const double value = json.number().value_or(-1);
  return value >= 0 && value < 0x1p53 ? static_cast<Index>(value) : -1;
}

std::vector<double> numbers_in(const Json& array) {
  std::vector<double> numbers;
  for (const Json& item : array.items()) numbers.push_back(item.number().value_or(NAN));
  return numbers;
}

std::vector<std::string> texts_in(const Json& array) {
  std::vector<std::string> texts;
  for (const Json& item : array.items()) texts.push_back(item.string().value_or(""));
  return texts;
}

}  // namespace covey
