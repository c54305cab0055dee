#pragma once

#include <string>
#include <vector>

#include "data/layout.hpp"
#include "data/pictures/picture.hpp"

namespace covey {

/// The axes along which the values of all the pages of a TIFF follow each other, the last fastest.
/// They have tifffile's letters: X, Y, Z, T for time, C or S for channels, and Q for one without a
/// name.
class TiffAxes {
 public:
  /// As the description by tifffile, ImageJ or OME says. `page` has the axes of one page. Refuses a
  /// file with more than one axis besides its rows, columns and channels.
  TiffAxes(const std::string& path, const std::string& description, Index pages,
           const std::vector<Axis>& page);

  ImageShape shape() const;
  /// Puts the values of a picture from that order into its own.
  void arrange(Picture& picture, const std::string& path) const;

 private:
  std::vector<Axis> axes_;  ///< those longer than 1, with the letters of a Layout
};

}  // namespace covey
