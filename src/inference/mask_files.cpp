#include "inference/mask_files.hpp"

#include <algorithm>
#include <filesystem>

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
std::vector<std::string> claim_paths(const MaskJob& job, const Collection& images,
                                     const Classes& classes) {
  std::vector<std::string> paths;
  paths.reserve(images.size());
  for (Index i = 0; i < images.size(); ++i) paths.push_back(absolute_path(images.path(i)));
  const std::size_t start = common_folder(paths);
  WriteGuard guard = job.guard;
  guard.add_inputs(paths);
  std::vector<std::string> masks;
  for (const std::string& path : paths) {
    masks.push_back(fs::path(job.folder) /
                    (without_ending(path).substr(start) + MaskFile(path, classes.labels).ending()));
    guard.claim(masks.back(), MaskFile::is_predicted(masks.back()), WriteGuard::Folders::made);
  }
  return masks;
}

/// Nothing of an image may be lost, so one that training would crop, or that is too large to pad,
/// is covered with windows.
Preparation without_loss(Preparation plan, const Extent& image, const InputDescription& model) {
  const Extent own = extent_of(as_image(model.shape));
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
      : images_(images),
        job_(job),
        model_(job.models.front().description()),
        reading_(job.data.reading_for(model_.lead())) {
    images.broadcast(group);
    findings_ = inspect(group, images, reading_);
    group.on_chief([&] {
      plan_ = Preparation::of(images, findings_, reading_, model_.inputs_to_read().front().clues);
      for (Index file = 0; file < images.size(); ++file) check_place(file);
      paths_ = claim_paths(job, images, model_.outputs.first().task().classes);
    });
    plan_ = group.broadcast_value(plan_);
    group.broadcast(findings_);
    group.broadcast(paths_);
    glance_ = glance(group);
  }

  /// What some of the files have shown.
  const Dataset& glance() const { return glance_; }

  /// Takes the next files that are prepared alike, and gives how many those were.
  Index write_some(Range files, Review& review) const {
    constexpr Index kMostValues = 1 << 22;
    const Preparation plan = plan_of(files.begin);
    const Index most = std::min(files.size(), divide_up(kMostValues, plan.form.shape.size()));
    Range some{files.begin, files.begin};
    while (some.size() < most && plan_of(some.end).form == plan.form) ++some.end;
    Dataset data = load(some);
    data.inputs.divisor = glance_.inputs.divisor;
    review.range.add(data.review.range);
    const SampleSet samples = SampleSet::of(data);
    std::vector<Evaluator> evaluators;
    evaluators.reserve(job_.models.size());
    for (const TrainedModel& model : job_.models)
      evaluators.push_back(model.evaluator(samples, job_.batch_size));
    const Array predictions = Evaluator::joint_predictions(evaluators).front();
    const Index pixels = std::ssize(predictions.values) / some.size();
    for (Index i = 0; i < some.size(); ++i)
      write(files.begin + i, std::span(predictions.values).subspan(i * pixels, pixels));
    return some.size();
  }

 private:
  Extent extent(Index file) const { return extent_of(findings_[file].form.shape); }
  Preparation plan_of(Index file) const { return without_loss(plan_, extent(file), model_.lead()); }

  /// A mask of another size than its image is written as the model gives it.
  Extent mask_extent(Index file) const {
    if (model_.outputs.first().task().geometry.is_plain()) return extent(file);
    const Shape frame = shape_of(plan_of(file).form.shape, model_.lead().shape.rank() - 1);
    return extent_of(as_image(model_.outputs.first().task().output_shape(frame)));
  }

  /// Refuses such a mask where it would not be clear how it lies on its image.
  void check_place(Index file) const {
    const MapGeometry& geometry = model_.outputs.first().task().geometry;
    if (geometry.is_plain()) return;
    const Preparation plan = plan_of(file);
    const bool is_padded = plan.resize.value_or(Resize::stretch) != Resize::stretch &&
                           extent_of(plan.form.shape) != extent(file);
    if (!is_padded && !MaskFile(images_.path(file), model_.outputs.first().task().classes.labels)
                           .has_coordinates())
      return;
    refuse(
        "the model gives {}, which cannot be laid on {}, since {}; give an --out that ends in .h5",
        geometry.text(), images_.path(file),
        is_padded ? "that is padded to the model's size"
                  : "a scan's mask has the scan's own voxels");
  }

  /// Of files that are prepared alike.
  Dataset load(Range files) const {
    Collection some{.origin = images_.origin, .root = images_.root};
    some.names.assign(images_.names.begin() + files.begin, images_.names.begin() + files.end);
    some.splits.assign(some.names.size(), "root");
    Preparation plan = plan_of(files.begin);
    plan.drops_alpha = false;  // a few files say nothing of most
    return DataFile({}, some.origin, arrays_of(some, plan, {.pixel_scale = reading_.pixel_scale}),
                    {})
        .load("root", {});
  }

  /// The scale must be settled before the first mask is written, so a few files stand for all.
  Dataset glance(const Group& group) const {
    const Index count = std::min<Index>(images_.size(), 16);
    const Range share = Range{0, count}.part(group.rank(), group.size());
    Dataset seen{.inputs = {.type = plan_.form.type,
                            .divisor = reading_.pixel_scale.value_or(plan_.form.white())},
                 .doubts = images_.warnings,
                 .origin = images_.origin};
    group.agree([&] {
      for (Index i = share.begin; i < share.end; ++i) {
        const Index file = i * images_.size() / count;
        seen.review.bulk.add(load({file, file + 1}).review.bulk);
      }
    });
    seen.review.range = seen.review.bulk = seen.review.bulk.over_ranks(group);
    match_scale(group, model_.lead(), job_.data.reading, seen);
    return seen;
  }

  void write(Index file, std::span<const float> prediction) const {
    std::error_code shows_in_writing;
    fs::create_directories(fs::path(paths_[file]).parent_path(), shows_in_writing);
    const Extent size = mask_extent(file);
    const Preparation plan = model_.outputs.first().task().geometry.is_plain()
                                 ? plan_of(file)
                                 : Preparation{.form = {with_channels(size, 1)}};
    MaskFile(images_.path(file), model_.outputs.first().task().classes.labels)
        .write(paths_[file], size, restored(prediction, size, plan, model_.outputs.first()));
  }

  const Collection& images_;
  const MaskJob& job_;
  const Description& model_;
  ReadOptions reading_;
  std::vector<Finding> findings_;
  Preparation plan_;
  std::vector<std::string> paths_;
  Dataset glance_;
};

}  // namespace

void write_mask_files(const Group& group, Collection& images, const MaskJob& job, Log& log) {
  const MaskWriter writer(group, images, job);
  Dataset seen = writer.glance();
  const Range share = Range{0, images.size()}.part(group.rank(), group.size());
  group.agree([&] {
    for (Range left = share; left.size() > 0;) {
      left.begin += writer.write_some(left, seen.review);
      job.data.reading.progress(
          "predicting", (left.begin - share.begin) * images.size() / share.size(), images.size());
    }
  });
  seen.review.range = seen.review.range.over_ranks(group);
  log.fact("data", fmt::format("{}, {}", counted(images.size(), "image file"), range_text(seen)));
  tell_how_it_was_read(seen, log);
}

}  // namespace covey
