#pragma once

#include <cctype>
#include <cmath>

#include "objective/scores.hpp"
#include "page/page.hpp"

/// How any score looks on a page.
namespace covey {

/// A dash for NaN.
inline std::string shown(const ScoreKind& kind, double value) {
  if (kind.scale == ScoreKind::Scale::decibels && std::isfinite(value)) return kind.text(value);
  return kind.scale == ScoreKind::Scale::share ? page::percent(value) : page::decimal(value);
}

/// "Validation loss", or without a first word "Loss".
inline std::string title_of(const ScoreKind& kind, const std::string& first_word = "") {
  std::string title = (first_word.empty() ? "" : first_word + ' ').append(kind.full_title());
  title.front() = static_cast<char>(std::toupper(title.front()));
  return title;
}

inline Chart score_chart(const ScoreKind& kind, const std::string& title, const Chart::Axis& x,
                         std::vector<Chart::Series> series) {
  if (kind.scale == ScoreKind::Scale::error) return page::error_chart(title, x, std::move(series));
  const bool is_share = kind.scale == ScoreKind::Scale::share;
  return {title,
          x,
          {.scale = is_share ? Chart::Scale::percent : Chart::Scale::linear},
          std::move(series)};
}

}  // namespace covey
