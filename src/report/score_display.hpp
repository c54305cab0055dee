#pragma once

#include <cctype>

#include "objective/scores.hpp"
#include "page/page.hpp"

/// How any score looks on a page.
namespace covey {

/// A dash for NaN.
inline std::string shown(const ScoreKind& kind, double value) {
  return kind.is_share ? page::percent(value) : page::decimal(value);
}

/// "Validation loss", or without a first word "Loss".
inline std::string title_of(const ScoreKind& kind, const std::string& first_word = "") {
  std::string title = kind.key(first_word.empty() ? "" : first_word + ' ');
  title.front() = static_cast<char>(std::toupper(title.front()));
  return title;
}

inline Chart score_chart(const ScoreKind& kind, const std::string& title, const Chart::Axis& x,
                         std::vector<Chart::Series> series) {
  if (!kind.is_share) return page::error_chart(title, x, std::move(series));
  return {title, x, {.scale = Chart::Scale::percent}, std::move(series)};
}

}  // namespace covey
