#include "report/density_plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace covey {
namespace {

constexpr double kLeft = 70, kRight = 700, kTop = 40, kBottom = 350;
constexpr int kDecades = 10;

/// Maps values from `least` to `most` onto the page.
struct Axis {
  double least, most, from, to;

  double operator()(double value) const {
    return std::lerp(from, to, std::clamp((value - least) / (most - least), 0.0, 1.0));
  }
};

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char c : text) safe += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  return safe;
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escaped(text));
}

/// 1, 2 or 5 times a power of ten, such that `length` holds at most ten steps.
double round_step(double length) {
  const double power = std::pow(10, std::floor(std::log10(length / 10)));
  for (const double factor : {1, 2, 5}) {
    if (length <= 10 * factor * power) return factor * power;
  }
  return 10 * power;
}

std::string grid_lines(const Axis& x, const Axis& y) {
  std::string lines, labels;
  const double step = round_step(x.most - x.least);
  for (auto i = std::lround(std::ceil(x.least / step)); i <= std::lround(std::floor(x.most / step));
       ++i) {
    const double value = static_cast<double>(i) * step;
    lines += fmt::format("M{:.1f} {}V{}", x(value), kTop, kBottom);
    labels += label(x(value), kBottom + 18, "middle", fmt::format("{:g}", value));
  }
  for (int down = 0; down <= kDecades; down += 2) {
    const double power = y.most - down;
    lines += fmt::format("M{} {:.1f}H{}", kLeft, y(power), kRight);
    labels += label(kLeft - 8, y(power) + 4, "end", fmt::format("1e{}", std::lround(power)));
  }
  return fmt::format("<path d='{}' stroke='#ddd'/>\n{}", lines, labels);
}

}  // namespace

std::string density_plot(const std::string& title, std::span<const double> grid,
                         std::span<const double> density) {
  const double highest = std::ceil(std::log10(std::ranges::max(density)));
  const Axis x{grid.front(), grid.back(), kLeft, kRight};
  const Axis y{highest - kDecades, highest, kBottom, kTop};
  std::string curve = fmt::format("{},{}", kLeft, kBottom);
  for (std::size_t i = 0; i < grid.size(); ++i) {
    curve += fmt::format(" {:.1f},{:.1f}", x(grid[i]), y(std::log10(density[i])));
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 400' font-family='sans-serif' "
      "font-size='13' fill='#222'>\n<title>{}</title>\n"
      "<rect width='720' height='400' fill='white'/>\n{}"
      "<polygon points='{} {},{}' fill='#2a6fb0' fill-opacity='0.25' stroke='#2a6fb0'/>\n"
      "{}{}<g transform='rotate(-90)'>{}</g>\n</svg>\n",
      escaped(title), grid_lines(x, y), curve, kRight, kBottom, label(kLeft, 24, "start", title),
      label((kLeft + kRight) / 2, kBottom + 40, "middle", "eigenvalue"),
      label(-(kTop + kBottom) / 2, 18, "middle", "density"));
}

}  // namespace covey
