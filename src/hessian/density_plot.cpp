#include "hessian/density_plot.hpp"

#include <algorithm>

#include "page/chart.hpp"

namespace covey {

std::string density_plot(const std::string& title, std::span<const double> grid,
                         std::span<const double> density) {
  constexpr double kDepth = 1e-9;  // below the peak
  Chart::Series curve{.style = Chart::Style::filled};
  for (std::size_t i = 0; i < grid.size(); ++i) curve.points.push_back({grid[i], density[i]});
  const Chart chart{.title = title,
                    .x = {"eigenvalue"},
                    .y = {"density", Chart::Scale::logarithmic, kDepth * std::ranges::max(density)},
                    .series = {curve},
                    .size = {400, 720}};
  return chart.file();
}

}  // namespace covey
