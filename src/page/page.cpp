#include "page/page.hpp"

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "page/style.hpp"

namespace covey::page {
namespace {

constexpr std::string_view kOpening = "<!doctype html>\n<!-- A report of Covey's. -->\n";
constexpr const char* kNone = "–";

}  // namespace

std::string document(const Heading& heading, const Markup& body) {
  const Markup html = markup(R"(<html lang='en'>
<head>
<meta charset='utf-8'>
<meta name='viewport' content='width=device-width, initial-scale=1'>
<meta http-equiv='Content-Security-Policy'
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{0} · Covey</title>
<style>{1}</style>
</head>
<body>
<header><p class='kind'>Covey · {2}</p><h1><bdi>{0}</bdi> {3}</h1><p>{4}</p></header>
<main>
{5}</main>
</body>
</html>
)",
                             heading.name, Markup{kStyleSheet}, heading.kind, badge(heading.status),
                             heading.summary, body);
  return std::string(kOpening) + html.source;
}

bool is_report(const std::string& path) { return begins_with(path, kOpening); }

Markup section(const char* id, const std::string& title, const Markup& content) {
  if (content.empty()) return {};
  return markup("<section id='{}'><h2>{}</h2>\n{}</section>\n", id, title, content);
}

Markup card(const std::string& title, const std::string& note, const Markup& content) {
  return markup("<div class='card'><h3>{}</h3><p class='note'>{}</p>\n{}</div>\n", title, note,
                content);
}

Markup card(const Chart& chart, Legend key) {
  if (!chart.has_points()) return {};
  return markup("<div class='card chart'><h3>{}</h3>{}\n{}</div>\n", chart.title,
                key == Legend::shown ? legend(chart.series, chart.mark) : Markup(),
                chart.element());
}

Markup legend(const std::vector<Chart::Series>& all, const std::optional<Chart::Mark>& mark) {
  Markup entries;
  for (const Chart::Series& series : all) {
    if (series.name.empty() || series.points.empty()) continue;
    entries +=
        markup("<span class='{}'>{}{}</span>", series.style == Chart::Style::faint ? "faint" : "",
               swatch(series.colour), name(series.name));
  }
  if (mark) entries += markup("<span><i class='upright'></i>{}</span>", mark->label);
  return markup("<p class='note legend'>{}</p>", entries);
}

Markup cards(const std::vector<Markup>& all) {
  Markup joined;
  for (const Markup& one : all) joined += one;
  return joined.empty() ? joined : markup("<div class='cards'>{}</div>\n", joined);
}

Markup notice(const std::string& text) { return markup("<p class='notice'>{}</p>\n", text); }

Markup tile(const std::string& label, const std::string& value, const std::string& note) {
  return markup("<div><dt>{}</dt><dd class='value'>{}</dd><dd class='note'>{}</dd></div>\n", label,
                value, note);
}

Markup table(const char* id, const Markup& head, const Markup& rows) {
  return markup(
      "<div class='scroll'><table id='{}'><thead><tr>{}</tr></thead>\n<tbody>{}</tbody></table>"
      "</div>\n",
      id, head, rows);
}

Markup settings(const std::vector<Setting>& all) {
  Markup chosen, usual;
  for (const auto& [option, value, is_default] : all) {
    (is_default ? usual : chosen) += markup("<div class='{}'><dt>{}</dt><dd>{}</dd></div>\n",
                                            value.size() > 24 ? "long" : "", option, value);
  }
  const auto list = [](const std::string& title, const Markup& items) {
    return items.empty() ? items : card(title, "", markup("<dl class='settings'>{}</dl>", items));
  };
  return cards({list("Chosen", chosen), list("At their defaults", usual)});
}

Markup name(const std::string& text) {
  constexpr std::size_t kMostBytes = 160, kSureToFit = 8;
  if (text.size() <= kSureToFit) return markup("<bdi>{}</bdi>", text);
  std::size_t end = std::min(text.size(), kMostBytes);
  // Not within a character, whose bytes after the first are 10xxxxxx.
  while (end > kMostBytes - 3 && (text[end] & 0xc0) == 0x80) --end;
  return markup("<bdi title='{0}'>{0}</bdi>", text.substr(0, end) + (end < text.size() ? "…" : ""));
}

Markup badge(const std::string& status) {
  return markup("<span class='badge {0}'>{0}</span>", status);
}

Markup bar(double share, std::size_t colour) {
  if (std::isnan(share)) return {};
  return markup("<i class='bar' style='--v:{:.1f}%;color:var(--c{})'></i>", 100 * share, colour);
}

Markup swatch(std::size_t colour) {
  return markup("<i class='swatch' style='color:var(--c{})'></i>", colour);
}

std::string percent(double share, int decimals) {
  return std::isnan(share) ? kNone : fmt::format("{:.{}f}%", 100 * share, decimals);
}

std::string decimal(double value) {
  if (std::isnan(value)) return kNone;
  const bool is_plain = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e3);
  return is_plain ? fmt::format("{:.4f}", value) : fmt::format("{:.2e}", value);
}

std::string whole(double value) {
  return std::isfinite(value) ? with_commas(std::llround(value)) : kNone;
}

Chart error_chart(const std::string& title, const Chart::Axis& x,
                  std::vector<Chart::Series> series) {
  constexpr double kWidestRatio = 100;
  double least = INFINITY, most = 0;
  for (const Chart::Series& one : series) {
    for (const Point& point : one.points) {
      if (point.y > 0) least = std::min(least, point.y);
      most = std::max(most, point.y);
    }
  }
  const bool wide = most > kWidestRatio * least;
  return {.title = wide ? title + ", on a log scale" : title,
          .x = x,
          .y = {.scale = wide ? Chart::Scale::logarithmic : Chart::Scale::linear},
          .series = std::move(series)};
}

}  // namespace covey::page
