#include "objective/gallery.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "objective/scorecard.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

constexpr Index kMostExamples = 6;
constexpr std::array kCaptions{"input", "target", "prediction", "error"};

Markup card_of(const Gallery::Example& example) {
  Markup cells;
  for (std::size_t k = 0; k < example.pngs.size(); ++k) {
    cells += markup(
        "<figure><img alt='The {0} of sample {1}' src='data:image/png;base64,{2}'>"
        "<figcaption>{0}</figcaption></figure>",
        kCaptions[k], example.index, example.pngs[k]);
  }
  if (example.has_gaps) cells += markup("<div class='gap'><i></i>no target</div>");
  for (const ColourScale& scale : example.scales) cells += scale.legend();
  // The curves of a series have no scale, and need more width.
  const bool are_curves = example.pngs.size() == kCaptions.size() && example.scales.empty();
  return page::card(fmt::format("Sample {}", example.index), example.note,
                    markup("<div class='example' style='--pictures:{}'>{}</div>",
                           are_curves ? 2 : example.pngs.size(), cells));
}

Json json_of(const Gallery::Example& example) {
  std::vector<Json> scales;
  scales.reserve(example.scales.size());
  for (const auto& [palette, least, most] : example.scales) {
    scales.push_back(Json::object({{"palette", std::string(name_of(palette, kPaletteNames))},
                                   {"least", least},
                                   {"most", most}}));
  }
  return Json::object({{"index", example.index},
                       {"note", example.note},
                       {"pngs", json_of_all(example.pngs)},
                       {"has_gaps", example.has_gaps ? 1 : 0},
                       {"scales", Json::array(scales)}});
}

/// Before version 3 there were neither errors, gaps nor scales.
Gallery::Example example_in(const Json& json) {
  Gallery::Example example{count_in(json.at("index")), json.text_at("note").value_or(""),
                           texts_in(json.at("pngs")), json.integer_at("has_gaps") == 1};
  example.pngs.resize(std::min(example.pngs.size(), kCaptions.size()));
  for (const Json& scale : json.at("scales").items()) {
    const auto* const name =
        std::ranges::find(kPaletteNames, scale.text_at("palette").value_or(""));
    if (name == kPaletteNames.end()) continue;
    example.scales.push_back({Palette(name - kPaletteNames.begin()),
                              scale.at("least").number().value_or(NAN),
                              scale.at("most").number().value_or(NAN)});
  }
  return example;
}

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
  for (Index i = 0; const Example& example : examples_) {
    if (wants(i++, std::ssize(examples_))) cards += card_of(example);
  }
  if (cards.empty()) return {};
  return page::section("examples", "Examples",
                       markup("<p>{}</p>{}", explanation, page::cards({cards})));
}

Json Gallery::json() const {
  std::vector<Json> all;
  std::ranges::transform(examples_, std::back_inserter(all), json_of);
  return Json::array(all);
}

Gallery Gallery::from(const Json& json) {
  Gallery gallery;
  for (const Json& item : json.items()) gallery.add(example_in(item));
  return gallery;
}

}  // namespace covey
