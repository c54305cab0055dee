#include "data/read_options.hpp"

#include "data/layout.hpp"

namespace covey {

Options options_of(ReadOptions& reading) {
  Option layout =
      option::text({"layout", "AXES",
                    "The order of the axes, such as nhwc, nchw, nlc or ndhwc (default: guessed)"},
                   reading.layout);
  layout.set = [&reading](const std::string& text) { reading.layout = checked_layout(text); };
  return {
      option::text({"images", "NAME", "The array of images, if its name is not a usual one"},
                   reading.images),
      option::text({"labels", "NAME", "The array of labels, values or masks, likewise"},
                   reading.labels),
      layout,
      option::real(
          {"pixel-scale", "X", "Divide pixels by this instead of 255, 65535 or, for floats, 1"},
          reading.pixel_scale, {.least = 1e-30}),
  };
}

Options options_of(std::string& path, ReadOptions& reading) {
  const option::Label data{"data", "PATH",
                           "HDF5, .npz, .mat, or a folder of IDX, .npy or CIFAR files"};
  return Options{option::text(data, path)} + options_of(reading);
}

}  // namespace covey
