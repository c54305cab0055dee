#include "data/collections/preparation.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/conversion.hpp"
#include "data/pictures/mask_file.hpp"

namespace covey {
namespace {

class Preparer {
 public:
  Preparer(Collection& collection, std::span<const Finding> findings, const ReadOptions& options,
           const ModelClues& model)
      : all_(collection), findings_(findings), options_(options), model_(model) {}

  Preparation prepare() {
    Preparation plan{.spatial_axes = spatial_axes()};
    const auto [frame, resize] = frame_for(plan.spatial_axes);
    plan.form = {with_channels(frame, channels()), type()};
    plan.resize = resize;
    plan.drops_alpha = first(&Finding::had_alpha).has_value();
    if (shape_of(plan.form.shape).size<double>() > Layout::kMostValues) {
      refuse("samples of {} are past the limit of {} values; give a smaller --size",
             shape_text(shape_of(plan.form.shape)), with_commas(Layout::kMostValues));
    }
    if (!all_.masks.empty()) add_masks(plan);
    if (const auto other = first_unlike(&Finding::directions)) {
      all_.warnings.push_back(
          fmt::format("{} and {} are not oriented alike; each is taken as it is stored",
                      all_.path(0), all_.path(*other)));
    }
    return plan;
  }

 private:
  /// The first sample in which `aspect` is not as in the first of all.
  template <class Aspect>
  std::optional<Index> first_unlike(const Aspect& aspect) const {
    return first([&](const Finding& f) {
      return std::invoke(aspect, f) != std::invoke(aspect, findings_[0]);
    });
  }

  template <class Test>
  std::optional<Index> first(const Test& test) const {
    const auto found = std::ranges::find_if(findings_, test);
    return found == findings_.end() ? std::nullopt : std::optional(found - findings_.begin());
  }

  static Extent extent(const Finding& finding) { return extent_of(finding.form.shape); }

  std::string both_sizes(Index other) const {
    return fmt::format("{} is {}, and {} is {}", all_.path(0), extent_text(extent(findings_[0])),
                       all_.path(other), extent_text(extent(findings_[other])));
  }

  int spatial_axes() const {
    const auto is_volume = [](const Finding& f) { return f.form.shape.depth > 1; };
    if (const auto other = first_unlike(is_volume))
      refuse("images and volumes do not mix: {}", both_sizes(*other));
    const int axes = is_volume(findings_[0]) ? 3 : 2;
    if (!model_.is_trained || model_.input->rank() == axes + 1) return axes;
    refuse("the model takes {}, but {} is {}", shape_text(*model_.input), all_.path(0),
           axes == 3 ? "a volume" : "an image");
  }

  std::pair<Extent, std::optional<Resize>> frame_for(int axes) const {
    Extent largest;
    for (const Finding& finding : findings_) largest = enclosing(largest, extent(finding));
    const std::optional<Index> other = first_unlike(extent);
    const std::optional<Resize> resize = options_.resize ? options_.resize : model_.resize;
    if (!options_.size.empty()) return {options_.extent(axes), resize.value_or(Resize::stretch)};
    const bool has_frame = model_.input && model_.input->rank() == axes + 1;
    const Extent own = has_frame ? extent_of(as_image(*model_.input)) : Extent{};
    if (!model_.is_trained) {
      if (resize == Resize::pad) return {largest, Resize::only_pad};
      if (!other) return {largest, resize};
      if (has_frame) return {own, resize.value_or(Resize::stretch)};
      refuse(
          "the images differ in size: {}. --size gives them one, and --resize pad alone pads them "
          "to the largest",
          both_sizes(*other));
    }
    if (model_.resize == Resize::only_pad && resize >= Resize::pad) {
      return {model_.takes_patches ? enclosing(own, largest) : own, Resize::only_pad};
    }
    if (resize || !model_.takes_patches) return {own, resize.value_or(Resize::stretch)};
    return {largest, Resize::only_pad};
  }

  Index channels() const {
    const auto count = [](const Finding& f) { return f.form.shape.channels; };
    const Index wanted = options_.channels.value_or(
        model_.is_trained ? model_.input->channels()
                          : count(std::ranges::max(findings_, {}, count)));
    // A fourth channel of a file is no transparency, so it is dropped only if that was asked for.
    const auto odd = first([&](const Finding& f) {
      return !converts_channels(count(f), wanted) ||
             (count(f) == 4 && wanted != 4 && !options_.channels);
    });
    if (!odd) return wanted;
    refuse("{} has {}, but {} {}", all_.path(*odd), counted(count(findings_[*odd]), "channel"),
           options_.channels   ? "--channels asks for"
           : model_.is_trained ? "the model takes"
                               : "other files have",
           wanted);
  }

  Type type() {
    const auto type_of = [](const Finding& f) { return f.form.type; };
    const auto with = [&](Type type) {
      return first([&](const Finding& f) { return type_of(f) == type; });
    };
    const auto plain = with(Type::u8), deep = with(Type::u16), real = with(Type::f32);
    if (real && (plain || deep)) {
      all_.warnings.push_back(options_.accepted.confirmed(
          Risk::scales,
          fmt::format("{} has floats, but {} has integers, and none of them would be scaled",
                      all_.path(*real), all_.path(plain ? *plain : *deep))));
    } else if (plain && deep) {
      const std::string mix =
          fmt::format("{} has 8 bits, but {} has 16", all_.path(*plain), all_.path(*deep));
      if (options_.pixel_scale)
        refuse("{}, and --pixel-scale {} cannot suit both; give the two kinds separately", mix,
               *options_.pixel_scale);
      all_.warnings.push_back(mix + "; all are taken with 8");
    }
    return real ? Type::f32 : plain ? Type::u8 : Type::u16;
  }

  void add_masks(Preparation& plan) {
    const Extent frame = extent_of(plan.form.shape);
    const Index channels = findings_[0].mask_channels;
    if (const auto odd = first([&](const Finding& f) {
          return f.mask_channels != 0 && f.mask_channels != channels;
        })) {
      refuse("{} and {} differ in their number of channels", all_.masks[0], all_.masks[*odd]);
    }
    if (const auto lossy = first(&Finding::is_mask_jpeg)) {
      all_.warnings.push_back(fmt::format(
          "{} is a JPEG, whose compression makes up labels along the edges; save masks as PNG",
          all_.masks[*lossy]));
    }
    ValueRange range;
    for (const Finding& finding : findings_) range.add(finding.mask_range);
    const bool are_whole = std::ranges::all_of(findings_, &Finding::is_mask_whole);
    const bool are_padded =
        plan.resize >= Resize::pad && std::ranges::any_of(findings_, [&](const Finding& f) {
          return std::ranges::any_of(framings(extent(f), frame, *plan.resize),
                                     [](const Framing& axis) { return axis.scaled < axis.frame; });
        });
    if (are_padded && (channels > 1 || range.least < -0x1p23))
      refuse("masks with several channels or huge values, such as {}, cannot be padded",
             all_.masks[0]);
    const double most = range.most + (are_padded ? 1 : 0);
    const Type type = !are_whole                        ? Type::f32
                      : range.least < 0 || most > 65535 ? Type::f64
                      : most > 255                      ? Type::u16
                                                        : Type::u8;
    plan.mask = {with_channels(frame, channels), type};
    if (are_padded)
      plan.padding = std::llround(type < Type::f32 ? plan.mask.white()
                                                   : std::min(0.0, std::floor(range.least)) - 1);
  }

  Collection& all_;
  std::span<const Finding> findings_;
  const ReadOptions& options_;
  const ModelClues& model_;
};

void require_channels(const Picture& picture, const ImageForm& form, const std::string& path) {
  if (!converts_channels(picture.form.shape.channels, form.shape.channels))
    refuse("{} has changed since it was opened", path);
}

}  // namespace

Preparation Preparation::of(Collection& collection, std::span<const Finding> findings,
                            const ReadOptions& options, const ModelClues& model) {
  return Preparer(collection, findings, options, model).prepare();
}

void Preparation::read_image(const std::string& path, std::span<std::byte> result) const {
  const Picture picture = read_picture(path, Reading::whole);
  require_channels(picture, form, path);
  const double divisor = form.type == Type::f32 ? 1 : picture.form.white() / form.white();
  convert({picture.form, form, picture.orientation, divisor, resize.value_or(Resize::stretch)},
          picture.pixels.get(), result);
}

void Preparation::read_mask(const std::string& path, std::span<std::byte> result) const {
  const Picture picture = covey::read_mask(path);
  require_channels(picture, mask, path);
  convert({picture.form, mask, picture.orientation, 1, resize.value_or(Resize::stretch),
           static_cast<double>(padding.value_or(0))},
          picture.pixels.get(), result);
}

}  // namespace covey
