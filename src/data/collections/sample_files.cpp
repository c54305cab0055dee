#include "data/collections/sample_files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/pictures/mask_file.hpp"

namespace covey {
namespace {

/// Headers hold their numbers in few digits.
constexpr double kMostPixelsApart = 0.25;

bool have_places(const Picture& one, const Picture& other) {
  return one.place && other.place && one.place->is_stated && other.place->is_stated &&
         one.is_scan() == other.is_scan();
}

void require_alike(const Picture& one, const Picture& first, const std::string& path,
                   const std::string& first_path) {
  if (one.extent() != first.extent())
    refuse("{} is {}, but {} is {}, so they are no channels of one sample", path,
           extent_text(one.extent()), first_path, extent_text(first.extent()));
  if (one.orientation != first.orientation ||
      (have_places(one, first) &&
       one.place->distance_to(*first.place, one.extent()) > kMostPixelsApart))
    refuse("{} does not lie where {} does, so they are no channels of one sample", path,
           first_path);
}

/// One with the channels of them all, in the widest of their types.
Picture stacked(std::vector<Picture> planes, const Collection::Texts& paths) {
  const Picture& first = planes.front();
  if (planes.size() == 1) return std::move(planes.front());
  Picture all{.form = {with_channels(first.extent(), 0)},
              .orientation = first.orientation,
              .place = first.place};
  for (std::size_t i = 0; const Picture& plane : planes) {
    require_alike(plane, first, paths[i++], paths.front());
    all.form.shape.channels += plane.form.shape.channels;
    all.form.type = std::max(all.form.type, plane.form.type);
  }
  if (!first.pixels) return all;

  all.allocate(paths.front());
  for (Index start = 0; const Picture& plane : planes) {
    const Index channels = plane.form.shape.channels;
    with_pixel_type(plane.form.type, [&]<class From>(From) {
      with_pixel_type(all.form.type, [&]<class To>(To) {
        for (Index i = 0; const From value : plane.values<From>()) {
          all.values<To>()[i / channels * all.form.shape.channels + start + i % channels] =
              static_cast<To>(value);
          ++i;
        }
      });
    });
    start += channels;
  }
  return all;
}

void fill_gaps(const Picture& picture, const std::string& path, std::optional<double> fill) {
  if (!picture.pixels || !picture.has_gaps()) return;
  if (!fill) {
    refuse("{} has pixels that are missing, marked as {}; --fill gives them a value", path,
           picture.nodata && !std::isnan(*picture.nodata)
               ? fmt::format("nodata {:g}", *picture.nodata)
               : "NaN");
  }
  with_pixel_type(picture.form.type, [&]<class T>(T) {
    if (std::is_integral_v<T> &&
        (*fill < 0 || *fill > picture.form.white() || *fill != std::floor(*fill)))
      refuse("{} has whole numbers from 0 to {}, so --fill {} does not fit it", path,
             picture.form.white(), *fill);
    std::ranges::replace_if(
        picture.values<T>(), [&](T value) { return picture.is_missing(value); },
        static_cast<T>(*fill));
  });
}

/// For a photo that EXIF turns, with a mask that says nothing. Only its sides may tell how it lies.
void require_only_upright(const Picture& mask, const Picture& photo, const std::string& path,
                          const std::string& image) {
  if (mask.extent() != photo.extent()) return;
  refuse(
      "EXIF turns {}, but not its mask {}. Give --masks-on upright if the masks were drawn on the "
      "photos as viewers show "
      "them, or --masks-on stored if on their pixels as they are stored",
      image, path);
}

}  // namespace

SampleFiles SampleFiles::of(const ReadOptions& options, const ModelClues& model) {
  const bool is_early = options.as_trained.is_early;
  return {model.space ? model.space->is_turned : !is_early,
          is_early && !options.masks_on ? MaskGrid::upright : options.masks_on, options.fill};
}

Picture SampleFiles::image(const Collection& all, Index sample, Reading reading) const {
  const Collection::Texts paths = all.paths(sample);
  std::vector<Picture> planes;
  for (const std::string& path : paths) {
    const Picture& plane = planes.emplace_back(read_picture(path, reading));
    fill_gaps(plane, path, fill);
    if (plane.form.type != planes.front().form.type)
      refuse("{} has another type of pixels than {}, so they are no channels of one sample", path,
             paths.front());
  }
  return stacked(std::move(planes), paths);
}

Turn SampleFiles::turn_of(const Picture& image) const {
  return image.is_scan() && turns_scans ? image.place->upright(image.extent())
                                        : Turn::of_exif(image.orientation);
}

std::pair<Picture, Turn> SampleFiles::mask(const Collection& all, Index sample,
                                           const Picture& image) const {
  const Collection::Texts paths = all.mask_paths(sample);
  std::vector<Picture> planes;
  for (const std::string& path : paths) planes.push_back(read_mask(path, all.unlabelled));
  Picture mask = stacked(std::move(planes), paths);
  const std::string &path = paths.front(), own = all.path(sample);

  const bool is_placed = have_places(mask, image) && masks_on != MaskGrid::stored;
  const Turn of_image = turn_of(image);
  Turn turn = Turn::of_exif(mask.orientation);
  if (is_placed && image.is_scan()) {
    turn = turn_of(mask);
  } else if (image.is_scan() || masks_on == MaskGrid::stored) {
    turn = of_image;
  } else if (image.orientation != 1 && mask.orientation == 1 && !masks_on) {
    require_only_upright(mask, image, path, own);
  }

  const Extent extent = of_image(image.extent());
  if (turn(mask.extent()) != extent) {
    refuse("{} is {}, but its image {} is {}", path, extent_text(turn(mask.extent())), own,
           extent_text(extent));
  }
  const double apart = is_placed
                           ? mask.place->turned(turn, mask.extent())
                                 .distance_to(image.place->turned(of_image, image.extent()), extent)
                           : 0;
  if (apart > kMostPixelsApart) {
    refuse(
        "{} does not lie on {}: their headers put the same {} up to {:.3g} apart. If the mask's "
        "header is wrong and its array is right, give --masks-on stored",
        path, own, image.is_scan() ? "voxels" : "pixels", apart);
  }
  return {std::move(mask), turn};
}

}  // namespace covey
