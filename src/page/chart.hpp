#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/image_shape.hpp"
#include "page/markup.hpp"

namespace covey {

struct Point {
  double x = 0;
  double y = 0;
};

/// Curves over two axes, drawn as SVG. Points that are not finite are left out.
struct Chart {
  enum class Scale : std::uint8_t { linear, whole, percent, logarithmic };
  /// A `line` shows its points too while they are few, and a `plain` one never does.
  enum class Style : std::uint8_t { line, plain, faint, filled, dots };

  struct Axis {
    std::string title;
    Scale scale = Scale::linear;
    std::optional<double> least, most;  ///< else they fit the points
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
    std::size_t colour = 0;
    Style style = Style::line;
  };
  /// An upright line.
  struct Mark {
    double x = 0;
    std::string label;
  };

  std::string title;
  Axis x, y;
  std::vector<Series> series;
  Extent size{240, 340};
  std::optional<Mark> mark;

  bool has_points() const;

  /// For a page, which shows the title and defines the colours --c0, --c1 and so on.
  Markup element() const;
  /// A whole file, in one colour on white.
  std::string file() const;
};

/// At most `most` points, each the mean of a run of neighbours.
std::vector<Point> averaged(const std::vector<Point>& points, Index most);

}  // namespace covey
