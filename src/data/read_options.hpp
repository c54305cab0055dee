#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/options.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/framing.hpp"
#include "data/risks.hpp"

namespace covey {

class ReadingMemo;

/// Hears how a long reading goes. If it throws, that ends.
using ReadingProgress = std::function<void(std::string_view activity, Index done, Index total)>;

/// On which grid of its image a mask lies.
enum class MaskGrid : std::uint8_t { stored, upright };

/// What the user says about a data file. Whatever is empty is guessed.
struct ReadOptions {
  std::string images, labels;  ///< the names of arrays; the labels may also be FILE[:NAME]
  std::string layout;
  std::optional<double> pixel_scale;
  std::vector<StoredArray> arrays;  ///< in the caller's memory, to be read in place of the file's

  std::vector<Index> size;  ///< one side for all axes, or each of them
  std::optional<Resize> resize;
  std::optional<Index> channels;
  Accepted accepted;
  std::string sample_weights;  ///< named as the labels are
  std::vector<std::optional<double>>
      pixel_scales;  ///< instead of `pixel_scale`, one for each input

  std::string masks;  ///< a folder or a pattern; of a table, its column
  std::optional<MaskGrid> masks_on;
  std::optional<double> threshold;      ///< above which the values of masks become 1
  std::optional<double> fill;           ///< for missing inputs
  std::string spacing;                  ///< as `checked_spacing` gives it
  std::string label_separator, splits;  ///< for tables
  bool has_spare_masks = false;         ///< whether some are for the images of another pattern

  /// What a model's training was told. Each holds where it fits, and the user says nothing else.
  struct Habits {
    std::string images, labels, layout;
    /// Whether it began under the second edition or before, when scans were taken as they are
    /// stored, and files of several sizes got the model's.
    bool is_early = false;
  } as_trained;
  /// What the model calls the input and the output that are to be read. Arrays of those names are
  /// taken next, and where it has several, no others are.
  struct Ports {
    std::string input, output;
    bool has_more_inputs = false, has_more_outputs = false;
  } ports;
  /// With one, every byte of the samples is read and checksummed, unless it has that already.
  std::shared_ptr<ReadingMemo> memo;

  /// For data that a Python script feeds.
  struct Feeding {
    std::string python;  ///< the script's; without it no code is run
    Index seed = 0;      ///< the run's
    bool takes_only_sample = false;
    std::optional<Index> count;  ///< of all the samples, where the arrays have only some
    bool is_delivery = false;    ///< whether the arrays are a later few, which are soon dropped
  } feeding;

  bool is_read_once = false;  ///< in order, so that there is no need to keep it
  bool skips_bad = false;     ///< among image files
  std::string output;  ///< a file or folder that is to be written, and so is none of the data
  ReadingProgress progress = [](std::string_view /*activity*/, Index /*done*/, Index /*total*/) {};

  /// What `size` comes to for samples with so many spatial axes. Refuses one that does not suit
  /// them.
  Extent extent(int spatial_axes) const;
  /// The pixel scale that is given for one of a model's inputs.
  std::optional<double> scale_of(std::size_t input) const {
    return input < pixel_scales.size() ? pixel_scales[input] : pixel_scale;
  }
};

Options options_of(ReadOptions& reading);

/// --data, and then those.
Options options_of(std::string& path, ReadOptions& reading);

/// --skip-bad
Option skipping_option(ReadOptions& reading);

}  // namespace covey
