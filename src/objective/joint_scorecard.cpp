#include "objective/joint_scorecard.hpp"

#include "page/page.hpp"

namespace covey {
namespace {

/// Text cannot be taken for an id, since its quotes are escaped.
Markup with_ids_under(const std::string& parent, Markup content) {
  constexpr std::string_view kId = " id='";
  std::string& source = content.source;
  for (std::size_t at = 0; (at = source.find(kId, at)) != std::string::npos;)
    source.insert(at += kId.size(), parent + '-');
  return content;
}

}  // namespace

std::unique_ptr<JointScorecard> JointScorecard::from(const Json& json) {
  auto all = std::make_unique<JointScorecard>();
  for (const Json& output : json.at("outputs").items()) {
    std::unique_ptr<Scorecard> card = stored_scorecard(output.at("card"));
    if (!card) return nullptr;
    all->add_output(output.text_at("name").value_or(""), std::move(card));
  }
  return all;
}

void JointScorecard::add_output(const std::string& name, std::unique_ptr<Scorecard> card) {
  data = card->data;
  noun = card->noun;
  names_.push_back(name);
  cards_.push_back(std::move(card));
}

bool JointScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const JointScorecard*>(&other);
  return more != nullptr && more->names_ == names_ &&
         std::ranges::equal(cards_, more->cards_,
                            [](const auto& own, const auto& theirs) { return own->add(*theirs); });
}

Markup JointScorecard::sections(const std::string& scorer) const {
  Markup all;
  for (std::size_t i = 0; i < cards_.size(); ++i) {
    const std::string id = fmt::format("output-{}", i + 1);
    all += page::section(id.c_str(), "The output " + names_[i],
                         with_ids_under(id, cards_[i]->sections(scorer)));
  }
  return all;
}

Json JointScorecard::details() const {
  std::vector<Json> outputs;
  outputs.reserve(cards_.size());
  for (std::size_t i = 0; i < cards_.size(); ++i)
    outputs.push_back(Json::object({{"name", names_[i]}, {"card", cards_[i]->json()}}));
  return Json::object({{"kind", kKind}, {"outputs", Json::array(outputs)}});
}

}  // namespace covey
