#pragma once

#include <optional>

#include "data/pictures/tiff_file.hpp"

namespace covey {

/// The tags by which a TIFF is a map.

std::optional<Place> place_on_earth(const Tiff& tiff);

/// GDAL's value for pixels that have none.
std::optional<double> nodata_of(const Tiff& tiff);

/// Gives the page that is being written the position and the projection of another file.
void copy_geography(const Tiff& from, const Tiff& to);

}  // namespace covey
