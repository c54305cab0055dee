#include "data/layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Axes in the order that the user sees them. A size of 0 is not known yet.
using Pattern = std::vector<Axis>;

Index size_in(const Pattern& axes, char letter, Index if_absent) {
  const auto axis = std::ranges::find(axes, letter, &Axis::letter);
  return axis == axes.end() ? if_absent : axis->size;
}

int spatial_axes_in(std::string_view name) {
  return static_cast<int>(std::ranges::count_if(
      name, [](char c) { return std::string_view("dhwl").find(c) != std::string_view::npos; }));
}

/// "nchw", or with sizes, "nh8w10". Nothing if it is not one.
std::optional<Pattern> parse(const std::string& text) {
  Pattern axes;
  std::string letters;
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    letters += *at;
    Axis axis{*at == 'l' ? 'w' : *at};
    const auto [next, error] = std::from_chars(++at, end, axis.size);
    if (next != at && (axis.size < 1 || axis.size > Layout::kMostValues)) return std::nullopt;
    axes.push_back(axis);
    at = next;
  }
  std::ranges::sort(letters);
  constexpr std::array<std::string_view, 7> kSets{"cn",   "ln",   "cln",  "hnw",
                                                  "chnw", "dhnw", "cdhnw"};
  return std::ranges::count(kSets, letters) > 0 ? std::optional(axes) : std::nullopt;
}

/// The shape of the sample in a flat row: as the pattern or a model has it, or else a series or a
/// square.
std::optional<ImageShape> unflatten(Index values, const Pattern& axes, int spatial_axes,
                                    const std::optional<Shape>& wanted) {
  const ImageShape given{size_in(axes, 'h', 1), size_in(axes, 'w', 1), size_in(axes, 'c', 1),
                         size_in(axes, 'd', 1)};
  const Index channels = std::max<Index>(given.channels, 1);
  std::vector<ImageShape> shapes;
  if (given.pixels() > 0) {
    shapes.push_back({given.height, given.width, values / given.pixels(), given.depth});
  }
  if (wanted) shapes.push_back(as_image(*wanted));
  if (spatial_axes == 1) shapes.push_back({1, values / channels, channels});
  for (const Index planes : {channels, Index{3}}) {
    const Index side = std::llround(std::sqrt(values / planes));
    if (spatial_axes == 2) shapes.push_back({side, side, planes});
  }
  const auto agrees = [](Index is, Index should) { return should == 0 || is == should; };
  const auto found = std::ranges::find_if(shapes, [&](const ImageShape& shape) {
    return shape.size() == values && agrees(shape.height, given.height) &&
           agrees(shape.width, given.width) && agrees(shape.channels, given.channels) &&
           agrees(shape.depth, given.depth);
  });
  return found == shapes.end() ? std::nullopt : std::optional(*found);
}

/// Gives each axis its size and puts them in stored order, if the array has one for each.
bool fit_axes(Pattern& axes, const StoredArray& array) {
  if (array.dims.size() + 1 == axes.size() && size_in(axes, 'c', 1) <= 1) {
    std::erase_if(axes, [](const Axis& axis) { return axis.letter == 'c'; });
  }
  if (axes.size() != array.dims.size()) return false;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto size = static_cast<Index>(array.dims[i]);
    if (axes[i].size != 0 && axes[i].size != size) return false;
    axes[i].size = size;
  }
  if (array.column_major) std::ranges::reverse(axes);
  return true;
}

/// The same for a matrix with an image in each row or column.
bool fit_flat(Pattern& axes, int spatial_axes, const StoredArray& array,
              const std::optional<Shape>& wanted) {
  const bool in_rows = axes.front().letter == 'n';
  if (!in_rows && axes.back().letter != 'n') return false;
  const auto shape =
      unflatten(static_cast<Index>(array.dims[in_rows ? 1 : 0]), axes, spatial_axes, wanted);
  if (!shape) return false;
  const Pattern sizes{
      {'h', shape->height}, {'w', shape->width}, {'c', shape->channels}, {'d', shape->depth}};
  for (Axis& axis : axes) {
    axis.size = size_in(sizes, axis.letter, static_cast<Index>(array.dims[in_rows ? 0 : 1]));
  }
  // MATLAB flattens with the first axis fastest. NumPy does not, whatever order it then stores.
  if (array.from_matlab) {
    std::ranges::reverse(axes);
  } else if (array.column_major) {
    std::ranges::rotate(axes, in_rows ? axes.begin() + 1 : axes.end() - 1);
  }
  return true;
}

Layout without_short_axes(Layout layout) {
  std::erase_if(layout.axes, [](const Axis& axis) { return axis.size == 1; });
  return layout;
}

std::optional<Layout> try_layout(const std::string& name, const StoredArray& array,
                                 const std::optional<Shape>& wanted) {
  constexpr std::array kByAxes{"nc", "nlc", "nhwc", "ndhwc"};
  if (name == kChannelsLast) return try_layout(kByAxes.at(array.dims.size() - 2), array, wanted);
  Pattern axes = parse(name).value();
  const int spatial_axes = spatial_axes_in(name);
  const bool fits =
      array.dims.size() == 2 ? fit_flat(axes, spatial_axes, array, wanted) : fit_axes(axes, array);
  if (!fits) return std::nullopt;
  return without_short_axes({name, axes, spatial_axes > 0 ? spatial_axes : 2});  // or one pixel
}

std::string without_sizes(std::string name) {
  std::erase_if(name, [](char c) { return c < 'a'; });
  return name;
}

bool is_channel_count(Index size) { return size == 1 || size == 3 || size == 4; }

/// Keeps those that pass the test, unless none does.
template <class T, class Test>
void narrow(std::vector<T>& candidates, const Test& test) {
  if (std::ranges::any_of(candidates, test)) std::erase_if(candidates, std::not_fn(test));
}

/// The layouts that people use. Samples come last in MATLAB, and in what was converted from it.
std::vector<std::string> usual_names(const std::string& spatial, const StoredArray& array,
                                     const StoredArray* labels) {
  const auto counts_the_labels = [&](const std::string& name) {
    const std::size_t count = name.front() == 'n' ? array.dims.front() : array.dims.back();
    return labels != nullptr && std::ranges::count(labels->dims, count) > 0 &&
           (count > 1 || labels->size() == 1);
  };
  std::vector<std::string> names{'n' + spatial + 'c', "nc" + spatial};
  const std::string samples_last = spatial + "cn";
  if (array.from_matlab || (array.dims.size() == samples_last.size() &&
                            is_channel_count(static_cast<Index>(array.dims[spatial.size()])) &&
                            counts_the_labels(samples_last) && !counts_the_labels(names[0]))) {
    names.push_back(samples_last);
  }
  narrow(names, counts_the_labels);
  return names;
}

/// Samples are images, unless their axes, the model or its targets say otherwise.
std::vector<std::string> likely_spatial_axes(const StoredArray& array, const ModelClues& model) {
  const int wanted = model.input ? model.input->rank() - 1 : 2;
  const std::size_t axes = array.dims.size();
  if (axes == 5 || (wanted == 3 && axes != 3)) return {"dhw"};
  if (wanted == 1 && axes < 4) return {"l"};
  if (!model.gives_maps) return {"hw"};
  return {"hw", axes == 4 ? "dhw" : "l"};
}

std::vector<Layout> candidates(const StoredArray& array, const LayoutClues& clues) {
  std::vector<Layout> layouts;
  for (const std::string& spatial : likely_spatial_axes(array, clues.model)) {
    for (const std::string& name : usual_names(spatial, array, clues.labels)) {
      const auto layout = try_layout(name, array, clues.model.input);
      if (layout && std::ranges::count(layouts, layout->axes, &Layout::axes) == 0) {
        layouts.push_back(*layout);
      }
    }
  }
  return layouts;
}

/// Keeps those that the model and its targets suit best.
void narrow_by_model(std::vector<Layout>& layouts, const LayoutClues& clues) {
  const std::optional<Shape>& wanted = clues.model.input;
  const bool gives_maps = clues.model.gives_maps;
  narrow(layouts, [&](const Layout& layout) { return layout.shape() == wanted; });
  narrow(layouts, [&](const Layout& layout) {
    return gives_maps && clues.labels != nullptr && layout_of_maps(*clues.labels, layout);
  });
  narrow(layouts, [&](const Layout& layout) {
    return wanted && (gives_maps || wanted->rank() != 3) &&
           layout.size('c') == wanted->channels() && layout.shape().rank() == wanted->rank();
  });
}

std::string choices(const std::vector<Layout>& layouts) {
  std::vector<std::string> texts;
  texts.reserve(layouts.size());
  for (const Layout& layout : layouts) {
    texts.push_back(fmt::format("--layout {} for {} of {}", layout.name,
                                counted(layout.count(), sample_noun(layout.shape())),
                                shape_text(layout.shape())));
  }
  return fmt::format("{}", fmt::join(texts, ", or "));
}

Layout guess(const StoredArray& array, const LayoutClues& clues) {
  std::vector<Layout> layouts = candidates(array, clues);
  if (layouts.empty()) {
    refuse(
        "{} is {}, and its rows are no square images; give their height and width, as in "
        "--layout nh28w20, or take them as series with --layout nl or as vectors with --layout nc",
        array.origin, array.form());
  }
  narrow_by_model(layouts, clues);
  if (clues.is_canonical && layouts.front().shape().pixels() == 1) return layouts.front();
  narrow(layouts, [](const Layout& layout) { return is_channel_count(layout.size('c')); });
  const int spatial_axes = layouts.front().spatial_axes;
  narrow(layouts, [&](const Layout& layout) { return layout.spatial_axes == spatial_axes; });
  if (layouts.size() == 1) return layouts.front();

  const char* volumes =
      array.dims.size() == 4 && spatial_axes == 2 ? ", or --layout ndhw for volumes" : "";
  const std::string question = fmt::format("{} is {}, which is ambiguous; give {}{}", array.origin,
                                           array.form(), choices(layouts), volumes);
  if (array.from_matlab || array.dims.size() == 2) refuse("{}", question);
  if (spatial_axes == 1) {  // series are longer than they are many
    narrow(layouts, [](const Layout& layout) { return 4 * layout.size('c') <= layout.size('w'); });
  }
  if (layouts.size() > 1 && !(clues.is_canonical && array.dims.size() > 3)) refuse("{}", question);
  layouts.front().doubt = fmt::format("{}. Going on with {}", question,
                                      layouts.size() > 1 ? "the first" : layouts.front().name);
  return layouts.front();
}

/// If that gives samples which the model takes.
std::optional<Layout> layout_as_trained(const StoredArray& array, const LayoutClues& clues) {
  const std::optional<Shape>& wanted = clues.model.input;
  if (clues.as_trained.empty() || !clues.given.empty() || !array.layout.empty())
    return std::nullopt;
  std::optional<Layout> layout = try_layout(clues.as_trained, array, wanted);
  if (!layout || !wanted) return layout;
  const Shape shape = layout->shape();
  const bool is_alike = shape.rank() == wanted->rank() && shape.channels() == wanted->channels();
  return shape == wanted || (is_alike &&
                             (clues.model.takes_any_size || clues.model.takes_crops || array.sizes))
             ? layout
             : std::nullopt;
}

[[noreturn]] void refuse_size(const StoredArray& array) {
  refuse("{} is {}, which is past the limit of {} images of {} values", array.origin, array.form(),
         with_commas(Layout::kMostImages), with_commas(Layout::kMostValues));
}

}  // namespace

Index Layout::size(char letter) const { return size_in(axes, letter, 1); }

std::string checked_layout(const std::string& text) {
  std::string name = lowercase(text);
  std::erase_if(name, [](char c) { return c == '_' || c == '-' || c == ',' || c == ' '; });
  if (name == "channelsfirst" || name == "chw") return "nchw";
  if (name == "channelslast" || name == "hwc") return "nhwc";
  if (!name.empty() && name != kChannelsLast && !parse(name)) {
    refuse(
        "--layout must put the letters n, h, w and c in order, as in nhwc, nchw or hwcn, with d "
        "for "
        "volumes (ndhwc), l for series (nlc), and sizes for flat rows (nh28w20); not '{}'",
        text);
  }
  return name;
}

std::size_t axis_count(const std::string& layout) {
  return parse(layout).value_or(Pattern()).size();
}

Layout find_layout(const StoredArray& images, const LayoutClues& clues) {
  if (!images.element.is_number() || images.dims.size() < 2 || images.dims.size() > 5) {
    refuse("{} is {}, but images are numbers on 2 to 5 axes", images.origin, images.form());
  }
  if (images.size() == 0) refuse("{} holds no images", images.origin);
  if (images.sizes && images.sizes->largest().size<double>() > 0x1p52) refuse_size(images);
  if (images.size() > static_cast<double>(Layout::kMostImages * Layout::kMostValues)) {
    refuse_size(images);
  }
  const std::string& name = !images.layout.empty() ? images.layout
                            : clues.given.empty()  ? images.usual_layout
                                                   : clues.given;
  std::optional<Layout> layout = layout_as_trained(images, clues);
  if (!layout)
    layout = name.empty() ? guess(images, clues) : try_layout(name, images, clues.model.input);
  if (!layout)
    refuse("{} is {}, which --layout {} does not fit", images.origin, images.form(), name);
  if (layout->count() > Layout::kMostImages ||
      (!images.sizes && layout->shape().size() > Layout::kMostValues)) {
    refuse_size(images);
  }
  return *layout;
}

Layout layout_of_row(const StoredArray& row, const Layout& all) {
  if (row.size() > Layout::kMostValues) refuse_size(row);
  const bool is_flat = row.dims.size() == 2 && all.spatial_axes != 1;
  const std::optional<Layout> layout = all.name.starts_with('n') && !is_flat
                                           ? try_layout(without_sizes(all.name), row, {})
                                           : std::nullopt;
  if (layout && layout->size('c') == all.size('c')) return *layout;
  refuse("the samples of {} differ in size, and one of {} does not fit --layout {} with {}",
         row.origin, shape_text(row.dims_of(0)), all.name, counted(all.size('c'), "channel"));
}

Layout layout_of_table(const StoredArray& table) {
  if (table.sizes) refuse("the rows of {} differ in length", table.origin);
  if (table.size() == 0) refuse("{} holds no samples", table.origin);
  const double width = table.size() / static_cast<double>(table.dims.front());
  if (table.dims.front() > Layout::kMostImages || width > Layout::kMostValues) refuse_size(table);
  return layout_of_rows(table, static_cast<Index>(table.dims.front())).value();
}

std::optional<Layout> layout_of_maps(const StoredArray& targets, const Layout& images) {
  std::string bare = without_sizes(images.name);
  const std::size_t as_in_images = std::min(bare.find('c'), bare.size());
  std::erase(bare, 'c');
  if (bare == "n" || targets.size() == 0) return std::nullopt;
  for (const std::size_t place : {as_in_images, bare.size(), std::size_t{1}}) {
    const std::string name = std::string(bare).insert(place, "c");
    Pattern axes = parse(name).value();
    for (Axis& axis : axes) axis.size = axis.letter == 'c' ? 0 : images.size(axis.letter);
    if (fit_axes(axes, targets)) return without_short_axes({name, axes, images.spatial_axes});
  }
  return std::nullopt;
}

std::optional<Layout> layout_of_maps(const StoredArray& targets, const Layout& images,
                                     const Shape& sides) {
  const std::string letters = std::string("dhw").substr(3 - sides.rank());
  Layout alike{images.name, {{'n', images.count()}}, sides.rank()};
  for (int axis = 0; axis < sides.rank(); ++axis)
    alike.axes.push_back({letters[axis], sides[axis]});
  if (spatial_axes_in(images.name) != sides.rank()) {
    const std::string spatial = sides.rank() == 1 ? "l" : letters;
    const bool has_channels_first = images.name.starts_with("nc") && images.name.size() > 2;
    alike.name = has_channels_first ? "nc" + spatial : 'n' + spatial + 'c';
  }
  return layout_of_maps(targets, alike);
}

std::optional<Layout> layout_of_rows(const StoredArray& targets, Index count) {
  if (targets.sizes) return std::nullopt;
  if (targets.size() == static_cast<double>(count) && std::ranges::count(targets.dims, count) > 0) {
    return without_short_axes({"n", {{'n', count}}, 0});
  }
  if (targets.dims.size() != 2 || targets.size() == 0) return std::nullopt;
  for (Pattern axes : {Pattern{{'n', count}, {'c'}}, Pattern{{'c'}, {'n', count}}}) {
    if (fit_axes(axes, targets)) return without_short_axes({"nc", axes, 0});
  }
  return std::nullopt;
}

}  // namespace covey
