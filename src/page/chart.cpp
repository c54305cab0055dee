#include "page/chart.hpp"

#include <algorithm>
#include <cmath>

namespace covey {
namespace {

using Scale = Chart::Scale;
using Style = Chart::Style;

constexpr double kLetterWidth = 6.6, kLineHeight = 17;

bool is_finite(const Point& point) { return std::isfinite(point.x) && std::isfinite(point.y); }

/// The least of 1, 2 or 5 times a power of ten that is at least `length`.
double round_step(double length) {
  const double power = std::pow(10, std::floor(std::log10(length)));
  for (const double factor : {1, 2, 5}) {
    if (length <= factor * power) return factor * power;
  }
  return 10 * power;
}

std::string number_text(double value) {
  const double size = std::abs(value);
  if (size < 1e4 || size >= 1e9) return fmt::format("{:g}", value);
  return size < 1e6 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}M", value / 1e6);
}

/// An axis that has met its points. On a logarithmic one, a value's level is its exponent.
class Ruler {
 public:
  struct Tick {
    double level;
    std::string label;
  };

  Ruler(const Chart& chart, const Chart::Axis& axis, double Point::* coordinate, double most_ticks)
      : scale_(axis.scale) {
    for (const Chart::Series& series : chart.series) {
      for (const Point& point : series.points) {
        if (is_finite(point)) include(level_of(point.*coordinate));
      }
    }
    if (axis.least) least_ = level_of(*axis.least);
    if (axis.most) most_ = level_of(*axis.most);
    widen_if_flat();
    step_ = round_step((most_ - least_) / most_ticks);
    if (scale_ == Scale::whole || scale_ == Scale::logarithmic) step_ = std::max(step_, 1.0);
  }

  void extend_to_ticks() {
    least_ = std::floor(least_ / step_ + kSlack) * step_;
    most_ = std::ceil(most_ / step_ - kSlack) * step_;
  }
  void span(double from, double to) {
    from_ = from;
    to_ = to;
  }

  double level_of(double value) const {
    return scale_ == Scale::logarithmic ? std::log10(std::max(value, 0.0)) : value;
  }
  double place_of(double level) const {
    return std::lerp(from_, to_, std::clamp((level - least_) / (most_ - least_), 0.0, 1.0));
  }
  double operator()(double value) const { return place_of(level_of(value)); }
  double from() const { return from_; }
  double to() const { return to_; }

  std::vector<Tick> ticks() const {
    std::vector<Tick> ticks;
    const long last = std::lround(std::floor(most_ / step_ + kSlack));
    for (long i = std::lround(std::ceil(least_ / step_ - kSlack)); i <= last; ++i) {
      const double level = static_cast<double>(i) * step_;
      ticks.push_back({level, label_of(level)});
    }
    return ticks;
  }

 private:
  static constexpr double kSlack = 1e-6;  // of a step, for rounding
  static constexpr double kFar = 1e300;

  void include(double level) {
    if (!(std::abs(level) < kFar)) return;
    least_ = std::min(least_, level);
    most_ = std::max(most_, level);
  }

  void widen_if_flat() {
    if (least_ == kFar) least_ = 0;  // there are no points
    most_ = std::max(most_, least_);
    if (most_ - least_ > 1e-3 * std::abs(most_)) return;
    const double margin = most_ == 0 ? 1 : 0.05 * std::abs(most_);
    if (least_ != 0) least_ -= margin;
    most_ = scale_ == Scale::percent ? std::min(most_ + margin, 1.0) : most_ + margin;
  }

  std::string label_of(double level) const {
    if (scale_ == Scale::percent) return fmt::format("{:g}%", 100 * level);
    if (scale_ != Scale::logarithmic) return number_text(level);
    const bool is_short = least_ >= -3 && most_ <= 4;
    return is_short ? number_text(std::pow(10, level)) : fmt::format("1e{:.0f}", level);
  }

  Scale scale_;
  double least_ = kFar, most_ = -kFar, step_ = 1;
  double from_ = 0, to_ = 1;
};

Markup label(Point at, const char* anchor, const std::string& text) {
  return markup("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>", at.x, at.y, anchor, text);
}

Markup axes(const Chart& chart, const Ruler& x, const Ruler& y) {
  Markup lines, labels;
  for (const auto& [level, text] : y.ticks()) {
    lines += markup("M{:.1f} {:.1f}H{:.1f}", x.from(), y.place_of(level), x.to());
    labels += label({x.from() - 7, y.place_of(level) + 4}, "end", text);
  }
  for (const auto& [level, text] : x.ticks()) {
    lines += markup("M{:.1f} {:.1f}v5", x.place_of(level), y.from());
    labels += label({x.place_of(level), y.from() + kLineHeight + 1}, "middle", text);
  }
  labels += label({(x.from() + x.to()) / 2, y.from() + 2 * kLineHeight}, "middle", chart.x.title);
  if (!chart.y.title.empty()) {
    labels += markup("<g transform='rotate(-90)'>{}</g>",
                     label({-(y.from() + y.to()) / 2, kLineHeight}, "middle", chart.y.title));
  }
  return markup("<path d='{}' stroke='currentColor' opacity='.22'/>{}\n", lines, labels);
}

Markup curve(const Chart::Series& series, const Ruler& x, const Ruler& y) {
  constexpr std::size_t kMostDots = 20;
  const bool faint = series.style == Style::faint;
  const bool dotted = series.style == Style::dots ||
                      series.points.size() <= (series.style == Style::line ? kMostDots : 1);
  const Markup colour = markup("var(--c{},#2a6fb0)", series.colour);
  Markup points, dots;
  for (const Point& point : series.points) {
    if (!is_finite(point)) continue;
    points += markup("{:.1f},{:.1f} ", x(point.x), y(point.y));
    if (dotted) dots += markup("M{:.1f} {:.1f}h0", x(point.x), y(point.y));
  }
  if (series.style == Style::filled) {
    return markup(
        "<polygon points='{0}{1:.1f},{3:.1f} {2:.1f},{3:.1f}' fill-opacity='.25' "
        "style='fill:{4};stroke:{4}'/>\n",
        points, x.to(), x.from(), y.from(), colour);
  }
  if (series.style == Style::dots) {
    return markup(
        "<path d='{}' style='stroke:{}' stroke-linecap='round' stroke-width='4.5' "
        "opacity='.55'/>\n",
        dots, colour);
  }
  return markup(
      "<g style='stroke:{}' fill='none' stroke-linejoin='round' stroke-linecap='round' "
      "opacity='{}'><title>{}</title><polyline points='{}' stroke-width='{}'/>"
      "<path d='{}' stroke-width='6'/></g>\n",
      colour, faint ? 0.4 : 1, series.name, points, faint ? 1.2 : 2, dots);
}

Markup upright(const Chart::Mark& mark, const Ruler& x, const Ruler& y) {
  return markup(
      "<line x1='{0:.1f}' x2='{0:.1f}' y1='{1:.1f}' y2='{2:.1f}' stroke='currentColor' "
      "stroke-dasharray='3 3'><title>{3}</title></line>\n",
      x(mark.x), y.from(), y.to(), mark.label);
}

Markup drawing(const Chart& chart, double top) {
  const auto width = static_cast<double>(chart.size.width);
  const auto height = static_cast<double>(chart.size.height);
  Ruler x(chart, chart.x, &Point::x, width / 60);
  Ruler y(chart, chart.y, &Point::y, height / 40);
  y.extend_to_ticks();
  std::size_t letters = 0;
  for (const Ruler::Tick& tick : y.ticks()) letters = std::max(letters, tick.label.size());
  const double title_width = chart.y.title.empty() ? 0 : 1.5 * kLineHeight;
  x.span(title_width + kLetterWidth * static_cast<double>(letters) + 14, width - 16);
  y.span(height - 2 * kLineHeight - 6, top);

  Markup all = axes(chart, x, y);
  for (const Chart::Series& series : chart.series) all += curve(series, x, y);
  if (chart.mark) all += upright(*chart.mark, x, y);
  return all;
}

}  // namespace

bool Chart::has_points() const {
  return std::ranges::any_of(
      series, [](const Series& one) { return std::ranges::any_of(one.points, is_finite); });
}

Markup Chart::element() const {
  return markup(
      "<svg viewBox='0 0 {} {}' role='img' aria-label='{}' font-size='12' fill='currentColor'>\n"
      "{}</svg>",
      size.width, size.height, title, drawing(*this, 10));
}

std::string Chart::file() const {
  return markup(
             "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' font-family='sans-serif' "
             "font-size='12' color='#222' fill='currentColor'>\n<title>{}</title>\n"
             "<rect width='100%' height='100%' fill='white'/>\n{}{}</svg>\n",
             size.width, size.height, title,
             label({static_cast<double>(size.width) / 2, 24}, "middle", title), drawing(*this, 40))
      .source;
}

std::vector<Point> averaged(const std::vector<Point>& points, Index most) {
  const Range all{0, std::ssize(points)};
  std::vector<Point> means(std::min(all.size(), most));
  for (Index i = 0; Point& mean : means) {
    const Range part = all.part(i++, std::ssize(means));
    const auto count = static_cast<double>(part.size());
    for (Index n = part.begin; n < part.end; ++n) {
      mean = {mean.x + points[n].x / count, mean.y + points[n].y / count};
    }
  }
  return means;
}

}  // namespace covey
