#include "inference/mask_files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/listing.hpp"
#include "data/pictures/mask_file.hpp"
#include "inference/restoring.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

/// The start that all the paths share, up to a slash.
std::size_t common_folder(const std::vector<std::string>& paths) {
  const auto [first, last] = std::ranges::minmax(paths);
  const auto same = std::ranges::mismatch(first, last).in1 - first.begin();
  return first.substr(0, same).rfind('/') + 1;
}

/// They lie below the folder as the images are below the one that they share.
std::vector<std::string> claim_paths(const std::string& folder, WriteGuard guard,
                                     const Collection& images, const Classes& classes) {
  std::vector<std::string> titles;
  for (Index i = 0; i < images.size(); ++i) {
    guard.add_inputs(images.paths(i));
    titles.push_back(absolute_path(images.titles.empty() ? without_ending(images.path(i))
                                                         : path_in(images.root, images.titles[i])));
  }
  const std::size_t start = common_folder(titles);
  std::vector<std::string> masks;
  for (Index i = 0; i < images.size(); ++i) {
    masks.push_back(path_in(
        folder, titles[i].substr(start) + MaskFile(images.path(i), classes.labels).ending()));
    guard.claim(masks.back(), MaskFile::is_predicted(masks.back()), WriteGuard::Folders::made);
  }
  return masks;
}

/// A mask of another size than its image is written as the model gives it. This refuses one where
/// it would not be clear how it lies on the image.
void check_place(const PreparedPictures& pictures, Index sample, const MapGeometry& geometry) {
  const Restoring file(pictures, sample);
  if (!file.route().pads() && !file.has_place()) return;
  refuse("the model gives {}, which cannot be laid on {}, since {}; give an --out that ends in .h5",
         geometry.text(), pictures.all->path(sample),
         file.route().pads() ? "that is padded to the model's size"
                             : "the mask of a scan or a map has that file's own pixels");
}

}  // namespace

void write_mask_files(const Group& group, Predictor& predictor, const PreparedPictures& pictures,
                      const Outputs& outputs, const std::string& folder, const WriteGuard& guard,
                      const ReadingProgress& progress) {
  const Objective& objective = outputs.first();
  const Task& task = objective.task();
  const Collection& images = *pictures.all;
  std::vector<std::string> paths;
  group.on_chief([&] {
    for (Index sample = 0; !task.geometry.is_plain() && sample < images.size(); ++sample)
      check_place(pictures, sample, task.geometry);
    paths = claim_paths(folder, guard, images, task.classes);
  });
  group.broadcast(paths);

  const auto write = [&](Index sample, const Prediction& prediction) {
    std::vector<double> labels(prediction.front().size());
    std::ranges::transform(prediction.front(), labels.begin(),
                           [&](float index) { return objective.meaning_of(index); });
    std::error_code shows_in_writing;
    fs::create_directories(fs::path(paths[sample]).parent_path(), shows_in_writing);
    MaskFile(images.path(sample), task.classes.labels)
        .write(paths[sample], extent_of(as_image(predictor.shape_of(0, sample).with(1))), labels);
  };
  predictor.share(write, progress);
}

}  // namespace covey
