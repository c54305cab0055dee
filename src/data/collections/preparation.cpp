#include "data/collections/preparation.hpp"

#include <algorithm>
#include <cmath>

#include <numeric>
#include <utility>
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/layout.hpp"

namespace covey {
namespace {

class Preparer {
 public:
  Preparer(Collection& collection, std::span<const Finding> findings, const ReadOptions& options,
           const ModelClues& model)
      : all_(collection), findings_(findings), options_(options), model_(model) {}

  Preparation prepare() {
    plan_.files = SampleFiles::of(options_, model_);
    plan_.spatial_axes = spatial_axes();
    plan_.keeps_alpha_band = keeps_alpha_band();
    plan_.drops_alpha = first([&](const Finding& f) {
                          return f.had_alpha || (f.has_alpha_band && !plan_.keeps_alpha_band);
                        }).has_value();
    plan_.form = {{.channels = channels()}, type()};
    plan_.space = space();
    choose_frame();
    check_sizes();
    if (!all_.masks.empty()) add_masks();
    return plan_;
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

  /// Once it is upright and resampled.
  Extent extent(const Finding& finding) const { return plan_.route_of(finding).resampled; }

  std::string both_sizes(Index other) const {
    return fmt::format("{} is {}, and {} is {}{}", all_.path(0), extent_text(extent(findings_[0])),
                       all_.path(other), extent_text(extent(findings_[other])),
                       plan_.space.has_spacing()
                           ? fmt::format(", with voxels of {} mm", plan_.space.spacing_text())
                           : "");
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

  /// Of the first split, which is trained on.
  Spacing median_spacing() const {
    const auto count = std::ranges::count(all_.splits, all_.splits.front());
    Spacing median{};
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<double> lengths;
      for (const Finding& finding : findings_.first(count))
        lengths.push_back(finding.spacing[axis]);
      std::ranges::sort(lengths);
      median[axis] = std::midpoint(lengths[(count - 1) / 2], lengths[count / 2]);
    }
    return median;
  }

  Space space() const {
    const std::string& wish = options_.spacing;
    const bool wants_spacing = !wish.empty() && wish != "none";
    if (!plan_.files.turns_scans || !first(&Finding::is_scan)) {
      if (wants_spacing)
        refuse("--spacing does not apply, since {}",
               plan_.files.turns_scans ? all_.path(0) + " is no NIfTI scan"
                                       : "the model takes scans as they are stored");
      return {};
    }
    if (const auto other = first_unlike(&Finding::is_scan))
      refuse("scans and other files do not mix, as {} and {} would", all_.path(0),
             all_.path(*other));
    if (wants_spacing)
      return {true, wish == "median" ? median_spacing() : spacing_in(wish, plan_.spatial_axes)};
    if (wish.empty() && model_.space) return *model_.space;
    const bool are_stretched =
        options_.resize.value_or(options_.size.empty() ? Resize::pad : Resize::stretch) ==
        Resize::stretch;
    return {true, wish.empty() && !are_stretched ? median_spacing() : Spacing{}};
  }

  void set_frame(const Extent& frame, std::optional<Resize> resize) {
    plan_.form.shape = with_channels(frame, plan_.form.shape.channels);
    plan_.resize = resize;
    plan_.may_exceed_frame =
        model_.is_trained &&
        ((resize == Resize::crop && model_.loses_nothing) ||
         (resize == Resize::only_pad && (model_.loses_nothing || model_.takes_any_size)));
  }

  void choose_frame() {
    if (model_.takes_crops) return;
    const std::optional<Resize> resize = options_.resize ? options_.resize : model_.resize;
    if (!options_.size.empty())
      return set_frame(options_.extent(plan_.spatial_axes), resize.value_or(Resize::stretch));
    const bool has_frame = model_.input && model_.input->rank() == plan_.spatial_axes + 1;
    const Extent own = has_frame ? extent_of(as_image(*model_.input)) : Extent{};
    if (model_.is_trained) {
      if (model_.resize == Resize::only_pad && resize >= Resize::pad)
        return set_frame(own, Resize::only_pad);
      if (resize || !model_.takes_any_size) set_frame(own, resize.value_or(Resize::stretch));
      return;
    }

    Extent largest;
    for (const Finding& finding : findings_) largest = enclosing(largest, extent(finding));
    const std::optional<Index> other = first_unlike([&](const Finding& f) { return extent(f); });
    if (resize == Resize::pad) return set_frame(largest, Resize::only_pad);
    if (!other) return set_frame(largest, resize);
    if (has_frame && (resize || options_.as_trained.is_early))
      return set_frame(own, resize.value_or(Resize::stretch));
    if (resize || !model_.takes_any_size) model_.refuse_sizes(both_sizes(*other));
  }

  void check_sizes() const {
    const auto shape_of = [&](const Extent& sides) {
      return covey::shape_of(with_channels(sides, plan_.form.shape.channels));
    };
    for (Index sample = 0; const Finding& finding : findings_) {
      const Route route = plan_.route_of(finding);
      if (route.resampled != route.upright &&
          shape_of(route.resampled).size<double>() > Layout::kMostValues) {
        refuse(
            "with voxels of {} mm, {} would be {}, which is past the limit of {} values; give a "
            "larger --spacing",
            plan_.space.spacing_text(), all_.path(sample), extent_text(route.resampled),
            with_commas(Layout::kMostValues));
      }
      if (shape_of(route.frame).size<double>() > Layout::kMostValues) {
        refuse("samples of {} are past the limit of {} values; give a smaller --size",
               shape_text(shape_of(route.frame)), with_commas(Layout::kMostValues));
      }
      ++sample;
    }
  }

  /// Only if all files have it, and nobody asks for fewer channels.
  bool keeps_alpha_band() const {
    const Index own = findings_[0].form.shape.channels;
    const bool follows_model = model_.is_trained || (options_.as_trained.is_early && model_.input);
    const auto lacks_it = [&](const Finding& f) { return f.form.shape.channels != own; };
    return !first(lacks_it) &&
           options_.channels.value_or(follows_model ? model_.input->channels() : own) == own;
  }

  Index channels() const {
    const auto count = [&](const Finding& f) {
      return f.form.shape.channels - (f.has_alpha_band && !plan_.keeps_alpha_band ? 1 : 0);
    };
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

  void add_masks() {
    const Index channels = findings_[0].mask_channels;
    if (const auto odd = first([&](const Finding& f) {
          return f.mask_channels != 0 && f.mask_channels != channels;
        })) {
      refuse("{} and {} differ in their number of channels", all_.masks[0], all_.masks[*odd]);
    }
    ValueRange range;
    for (const Finding& finding : findings_) range.add(finding.mask_range);
    const bool are_whole = std::ranges::all_of(findings_, &Finding::is_mask_whole);
    const bool are_padded =
        first([&](const Finding& f) { return plan_.route_of(f).pads(); }).has_value();
    if (are_padded && (channels > 1 || range.least < -0x1p23))
      refuse("masks with several channels or huge values, such as {}, cannot be padded",
             all_.masks[0]);
    const double most = range.most + (are_padded ? 1 : 0);
    const bool has_gaps = first(&Finding::has_mask_gaps).has_value();
    const Type type = !are_whole || (has_gaps && range.magnitude() < 0x1p23) ? Type::f32
                      : range.least < 0 || most > 65535                      ? Type::f64
                      : most > 255                                           ? Type::u16
                                                                             : Type::u8;
    plan_.mask = {{.channels = channels}, type};
    if (are_padded)
      plan_.padding = std::llround(type < Type::f32 ? plan_.mask.white()
                                                    : std::min(0.0, std::floor(range.least)) - 1);
  }

  Collection& all_;
  std::span<const Finding> findings_;
  const ReadOptions& options_;
  const ModelClues& model_;
  Preparation plan_;
};

ImageForm in_frame(const ImageForm& form, const Extent& frame) {
  return {with_channels(frame, form.shape.channels), form.type};
}

void require_unchanged(const Picture& picture, const ImageForm& form, std::span<std::byte> result,
                       const std::string& path) {
  if (!converts_channels(picture.form.shape.channels, form.shape.channels) ||
      form.bytes() != result.size())
    refuse("{} has changed since it was opened", path);
}

}  // namespace

bool Route::pads() const {
  return std::ranges::any_of(framings(resampled, frame, resize),
                             [](const Framing& axis) { return axis.scaled < axis.frame; });
}

// A scan is turned first, so that it gives the same sums however it was stored.
void Route::follow(const Picture& picture, const Turn& first, Conversion last,
                   std::span<std::byte> result) const {
  last.from = picture.form;
  last.turn = first;
  std::vector<std::byte> values;
  const std::byte* pixels = picture.pixels.get();
  const auto go_to = [&](const Extent& extent) {
    const Conversion step{.from = last.from,
                          .to = in_frame(last.from, extent),
                          .turn = std::exchange(last.turn, {}),
                          .mask_padding = last.mask_padding};
    if (step.changes_nothing()) return;
    std::vector<std::byte> next(step.to.bytes());
    convert(step, pixels, next);
    pixels = (values = std::move(next)).data();
    last.from = step.to;
  };
  if (picture.is_scan() && frame != upright) go_to(upright);
  if (resampled != upright && resampled != frame) go_to(resampled);
  last.resize = resampled == frame ? Resize::stretch : resize;
  convert(last, pixels, result);
}

Preparation Preparation::of(Collection& collection, std::span<const Finding> findings,
                            const ReadOptions& options, const ModelClues& model) {
  return Preparer(collection, findings, options, model).prepare();
}

Route Preparation::route_of(const Finding& finding) const {
  const Extent upright = extent_of(finding.form.shape);
  const auto side = [&](int axis, Index own) {
    const double wanted = space.spacing[axis];
    if (wanted == 0 || !finding.is_scan) return own;
    return Index{std::llround(
        std::clamp(static_cast<double>(own) * finding.spacing[axis] / wanted, 1.0, 0x1p20))};
  };
  const Extent resampled{side(1, upright.height), side(2, upright.width), side(0, upright.depth)};
  Route route{finding.turn, upright, resampled, resize ? extent_of(form.shape) : resampled,
              resize.value_or(Resize::stretch)};
  if (!may_exceed_frame) return route;
  if (resize == Resize::only_pad) {
    route.frame = enclosing(route.frame, resampled);
  } else {
    const auto [depth, height, width] = framings(resampled, route.frame, Resize::crop);
    route.frame = {height.scaled, width.scaled, depth.scaled};
    route.resize = Resize::stretch;
  }
  return route;
}

void Preparation::read_image(const Collection& all, Index sample,
                             std::span<std::byte> result) const {
  Picture picture = files.image(all, sample, Reading::whole);
  if (picture.has_alpha_band && !keeps_alpha_band) picture.drop_last_channel();
  const Route route = route_of(Finding::of(picture, files));
  const ImageForm to = in_frame(form, route.frame);
  require_unchanged(picture, to, result, all.path(sample));
  route.follow(
      picture, route.turn,
      {.to = to, .divisor = form.type == Type::f32 ? 1 : picture.form.white() / form.white()},
      result);
}

void Preparation::read_mask(const Collection& all, Index sample,
                            std::span<std::byte> result) const {
  const Picture image = files.image(all, sample, Reading::header);
  const auto [picture, turn] = files.mask(all, sample, image);
  const Route route = route_of(Finding::of(image, files));
  const ImageForm to = in_frame(mask, route.frame);
  require_unchanged(picture, to, result, all.masks[sample]);
  route.follow(picture, turn, {.to = to, .mask_padding = static_cast<double>(padding.value_or(0))},
               result);
}

}  // namespace covey
