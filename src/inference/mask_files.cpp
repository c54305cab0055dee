#include "inference/mask_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/collections/picture_arrays.hpp"
#include "data/pictures/mask_file.hpp"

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
std::vector<std::string> paths_in(const std::string& folder, const Collection& images,
                                  const Classes& classes) {
  std::vector<std::string> paths;
  paths.reserve(images.size());
  for (Index i = 0; i < images.size(); ++i) paths.push_back(absolute_path(images.path(i)));
  const std::size_t start = common_folder(paths);
  std::map<std::string, std::string> taken;  // by whose image or mask
  for (const std::string& path : paths) taken.emplace(fs::weakly_canonical(path), path);
  std::vector<std::string> masks;
  for (const std::string& path : paths) {
    masks.push_back(fs::path(folder) /
                    (without_ending(path).substr(start) + MaskFile(path, classes.labels).ending()));
    const auto [owner, is_free] =
        taken.emplace(fs::weakly_canonical(fs::absolute(masks.back())), "the mask of " + path);
    if (!is_free) refuse("the mask of {} would overwrite {}", path, owner->second);
  }
  return masks;
}

/// Nothing of an image may be lost, so one that training would crop, or that is too large to pad,
/// is covered with windows.
Preparation without_loss(Preparation plan, const Extent& image, const Description& model) {
  const Extent own = extent_of(as_image(model.input));
  if (plan.resize == Resize::crop) {
    const auto [depth, height, width] = framings(image, extent_of(plan.form.shape), Resize::crop);
    plan.form.shape = {height.scaled, width.scaled, plan.form.shape.channels, depth.scaled};
    plan.resize = Resize::stretch;
  } else if (plan.resize == Resize::only_pad) {
    plan.form.shape =
        with_channels(model.resize ? enclosing(own, image) : image, plan.form.shape.channels);
  }
  return plan;
}

/// The label of each of the image's own pixels.
std::vector<double> restored(std::span<const float> prediction, const Extent& image,
                             const Preparation& plan, const Objective& objective) {
  const auto [depth, height, width] =
      framings(image, extent_of(plan.form.shape), plan.resize.value_or(Resize::stretch));
  std::vector<double> mask;
  mask.reserve(image.volume());
  for (Index z = 0; z < image.depth; ++z) {
    for (Index y = 0; y < image.height; ++y) {
      const Index row = (depth.place_of(z) * height.frame + height.place_of(y)) * width.frame;
      for (Index x = 0; x < image.width; ++x)
        mask.push_back(objective.meaning_of(prediction[row + width.place_of(x)]));
    }
  }
  return mask;
}

class MaskWriter {
 public:
  MaskWriter(const Group& group, Collection& images, const MaskJob& job)
      : images_(images), job_(job), model_(job.models.front().description()) {
    images.broadcast(group);
    findings_ = inspect(group, images, job.reading);
    group.on_chief([&] {
      plan_ = Preparation::of(images, findings_, job.reading, model_.clues());
      paths_ = paths_in(job.folder, images, model_.task().classes);
    });
    plan_ = group.broadcast_value(plan_);
    group.broadcast(findings_);
    group.broadcast(paths_);
  }

  /// Takes the next files that are prepared alike, and gives how many those were.
  Index write_some(Range files, Review& review) const {
    constexpr Index kMostValues = 1 << 22;
    const Preparation plan = plan_of(files.begin);
    const Index most = std::min(files.size(), divide_up(kMostValues, plan.form.shape.size()));
    Collection some{.origin = images_.origin, .root = images_.root};
    for (Index i = files.begin; some.size() < most && plan_of(i).form == plan.form; ++i)
      some.names.push_back(images_.names[i]);
    some.splits.assign(some.names.size(), "root");
    const DataFile file({}, some.origin,
                        arrays_of(some, plan, {.pixel_scale = job_.reading.pixel_scale}), {});
    const Dataset data = file.load("root", {});
    review.range.add(data.review.range);
    std::vector<Evaluator> evaluators;
    evaluators.reserve(job_.models.size());
    for (const TrainedModel& model : job_.models)
      evaluators.push_back(model.evaluator(data, job_.batch_size));
    const Array predictions = Evaluator::joint_predictions(evaluators);
    const Index pixels = plan.form.shape.pixels();
    for (Index i = 0; i < some.size(); ++i)
      write(files.begin + i, std::span(predictions.values).subspan(i * pixels, pixels));
    return some.size();
  }

  double divisor() const { return job_.reading.pixel_scale.value_or(plan_.form.white()); }

 private:
  Extent extent(Index file) const { return extent_of(findings_[file].form.shape); }
  Preparation plan_of(Index file) const { return without_loss(plan_, extent(file), model_); }

  void write(Index file, std::span<const float> prediction) const {
    std::error_code shows_in_writing;
    fs::create_directories(fs::path(paths_[file]).parent_path(), shows_in_writing);
    MaskFile(images_.path(file), model_.task().classes.labels)
        .write(paths_[file], extent(file),
               restored(prediction, extent(file), plan_of(file), *model_.objective));
  }

  const Collection& images_;
  const MaskJob& job_;
  const Description& model_;
  std::vector<Finding> findings_;
  Preparation plan_;
  std::vector<std::string> paths_;
};

}  // namespace

void write_mask_files(const Group& group, Collection& images, const MaskJob& job, Log& log) {
  const MaskWriter writer(group, images, job);
  Dataset seen{
      .inputs = {.divisor = writer.divisor()}, .doubts = images.warnings, .origin = images.origin};
  const Range share = Range{0, images.size()}.part(group.rank(), group.size());
  group.agree([&] {
    for (Range left = share; left.size() > 0;) {
      left.begin += writer.write_some(left, seen.review);
      job.reading.progress("predicting", (left.begin - share.begin) * images.size() / share.size(),
                           images.size());
    }
  });
  seen.review.range = seen.review.range.over_ranks(group);
  log.fact("data", fmt::format("{}, {}", counted(images.size(), "image file"), range_text(seen)));
  job.models.front().warn_of(seen, job.reading, log);
}

}  // namespace covey
