#include "objective/gallery.hpp"

#include <algorithm>

#include "objective/scorecard.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

constexpr Index kMostExamples = 6;
constexpr std::array kCaptions{"input", "target", "prediction"};

}  // namespace

bool Gallery::wants(Index sample, Index count) {
  return sample * kMostExamples % count < kMostExamples;
}

void Gallery::add(const Gallery& more) {
  examples_.insert(examples_.end(), more.examples_.begin(), more.examples_.end());
}

// Folds bring more than are shown.
Markup Gallery::section(const std::string& explanation) const {
  Markup cards;
  for (Index i = 0; const auto& [index, note, pngs] : examples_) {
    if (!wants(i++, std::ssize(examples_))) continue;
    Markup figures;
    for (std::size_t k = 0; k < pngs.size(); ++k) {
      figures += markup(
          "<figure><img alt='The {0} of sample {1}' src='data:image/png;base64,{2}'>"
          "<figcaption>{0}</figcaption></figure>",
          kCaptions[k], index, pngs[k]);
    }
    cards += page::card(fmt::format("Sample {}", index), note,
                        markup("<div class='example'>{}</div>", figures));
  }
  if (cards.empty()) return {};
  return page::section("examples", "Examples",
                       markup("<p>{}</p>{}", explanation, page::cards({cards})));
}

Json Gallery::json() const {
  std::vector<Json> all;
  all.reserve(examples_.size());
  for (const auto& [index, note, pngs] : examples_) {
    all.push_back(Json::object({{"index", index}, {"note", note}, {"pngs", json_of_all(pngs)}}));
  }
  return Json::array(all);
}

Gallery Gallery::from(const Json& json) {
  Gallery gallery;
  for (const Json& item : json.items()) {
    std::vector<std::string> pngs = texts_in(item.at("pngs"));
    pngs.resize(kCaptions.size());
    gallery.add(Example{count_in(item.at("index")),
                        item.text_at("note").value_or(""),
                        {pngs[0], pngs[1], pngs[2]}});
  }
  return gallery;
}

}  // namespace covey
