#pragma once

#include <span>
#include <string>

namespace covey {

/// An SVG file of a density of eigenvalues, on a logarithmic scale so that single ones show.
/// `grid` rises, and `density` is positive somewhere.
std::string density_plot(const std::string& title, std::span<const double> grid,
                         std::span<const double> density);

}  // namespace covey
