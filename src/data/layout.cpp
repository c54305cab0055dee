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

/// "nchw", or with sizes, "nh8w10". Nothing if it is not one.
std::optional<Pattern> parse(const std::string& text) {
  Pattern axes;
  const auto has = [&](char letter) { return size_in(axes, letter, -1) >= 0; };
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    Axis axis{*at};
    const auto [next, error] = std::from_chars(++at, end, axis.size);
    if (next != at && (axis.size < 1 || axis.size > Layout::kMostValues)) return std::nullopt;
    if (std::ranges::count(std::string_view("nhwc"), axis.letter) == 0 || has(axis.letter)) {
      return std::nullopt;
    }
    axes.push_back(axis);
    at = next;
  }
  return has('n') && has('h') == has('w') && axes.size() > 1 ? std::optional(axes) : std::nullopt;
}

/// The shape of the image in a flat row: as the pattern or a model has it, or else square.
std::optional<ImageShape> unflatten(Index values, const Pattern& axes,
                                    const std::optional<ImageShape>& wanted) {
  const ImageShape given{size_in(axes, 'h', 1), size_in(axes, 'w', 1), size_in(axes, 'c', 1)};
  std::vector<ImageShape> shapes;
  if (given.pixels() > 0) shapes.push_back({given.height, given.width, values / given.pixels()});
  if (wanted) shapes.push_back(*wanted);
  for (const Index channels : {std::max<Index>(given.channels, 1), Index{3}}) {
    const Index side = std::llround(std::sqrt(values / channels));
    shapes.push_back({side, side, channels});
  }
  const auto agrees = [](Index is, Index should) { return should == 0 || is == should; };
  const auto found = std::ranges::find_if(shapes, [&](const ImageShape& shape) {
    return shape.size() == values && agrees(shape.height, given.height) &&
           agrees(shape.width, given.width) && agrees(shape.channels, given.channels);
  });
  return found == shapes.end() ? std::nullopt : std::optional(*found);
}

/// Gives each axis its size and puts them in stored order, if the array has one for each.
bool fit_axes(Pattern& axes, const StoredArray& array) {
  if (array.dims.size() == 3 && axes.size() == 4 && size_in(axes, 'c', 1) <= 1) {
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
bool fit_flat(Pattern& axes, const StoredArray& array, const std::optional<ImageShape>& wanted) {
  const bool in_rows = axes.front().letter == 'n';
  if (!in_rows && axes.back().letter != 'n') return false;
  const auto shape = unflatten(static_cast<Index>(array.dims[in_rows ? 1 : 0]), axes, wanted);
  if (!shape) return false;
  const Pattern sizes{{'h', shape->height}, {'w', shape->width}, {'c', shape->channels}};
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

std::optional<Layout> try_layout(const std::string& name, const StoredArray& array,
                                 const std::optional<ImageShape>& wanted) {
  Pattern axes = parse(name).value();
  if (!(array.dims.size() == 2 ? fit_flat(axes, array, wanted) : fit_axes(axes, array))) {
    return std::nullopt;
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  return Layout{name, axes};
}

bool is_channel_count(Index size) { return size == 1 || size == 3 || size == 4; }

/// Keeps those that pass the test, unless none does.
template <class T, class Test>
void narrow(std::vector<T>& candidates, const Test& test) {
  if (std::ranges::any_of(candidates, test)) std::erase_if(candidates, std::not_fn(test));
}

/// The layouts that people use. Samples come last in MATLAB, and in what was converted from it.
std::vector<std::string> usual_names(const StoredArray& array, const StoredArray* labels) {
  const auto counts_the_labels = [&](const std::string& name) {
    const std::size_t count = name.front() == 'n' ? array.dims.front() : array.dims.back();
    return labels != nullptr && std::ranges::count(labels->dims, count) > 0 &&
           (count > 1 || labels->size() == 1);
  };
  std::vector<std::string> names{"nhwc", "nchw"};
  if (array.from_matlab ||
      (array.dims.size() == 4 && is_channel_count(static_cast<Index>(array.dims[2])) &&
       counts_the_labels("hwcn") && !counts_the_labels("nhwc"))) {
    names.emplace_back("hwcn");
  }
  narrow(names, counts_the_labels);
  return names;
}

std::string choices(const std::vector<Layout>& layouts) {
  std::vector<std::string> texts;
  texts.reserve(layouts.size());
  for (const Layout& layout : layouts) {
    texts.push_back(fmt::format("--layout {} for {} of {}", layout.name,
                                counted(layout.count(), "image"),
                                shape_text(shape_of(layout.shape()))));
  }
  return fmt::format("{}", fmt::join(texts, ", or "));
}

Layout guess(const StoredArray& array, const LayoutClues& clues) {
  std::vector<Layout> layouts;
  for (const std::string& name : usual_names(array, clues.labels)) {
    const auto layout = try_layout(name, array, clues.wanted);
    if (layout && std::ranges::count(layouts, layout->axes, &Layout::axes) == 0) {
      layouts.push_back(*layout);
    }
  }
  if (layouts.empty()) {
    refuse(
        "{} is {}, and its rows are no square images; give their height and width, as in "
        "--layout nh28w20, or take them as vectors with --layout nc",
        array.origin, array.form());
  }
  narrow(layouts, [&](const Layout& layout) { return layout.shape() == clues.wanted; });
  if (clues.is_canonical && layouts.front().shape().pixels() == 1) return layouts.front();
  narrow(layouts, [](const Layout& layout) { return is_channel_count(layout.size('c')); });
  if (layouts.size() == 1) return layouts.front();

  const std::string question = fmt::format("{} is {}, which is ambiguous; give {}", array.origin,
                                           array.form(), choices(layouts));
  if (!clues.is_canonical || array.from_matlab || array.dims.size() != 4) refuse("{}", question);
  layouts.front().doubt = question + ". Going on with the first";
  return layouts.front();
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
  if (!name.empty() && !parse(name)) {
    refuse(
        "--layout must put the letters n, h, w and c in order, as in nhwc, nchw or hwcn, with "
        "sizes for flat rows, as in nh28w20; not '{}'",
        text);
  }
  return name;
}

Layout find_layout(const StoredArray& images, const LayoutClues& clues) {
  if (!images.element.is_number() || images.dims.size() < 2 || images.dims.size() > 4) {
    refuse("{} is {}, but images are numbers on 2 to 4 axes", images.origin, images.form());
  }
  if (images.size() == 0) refuse("{} holds no images", images.origin);
  if (images.size() > static_cast<double>(Layout::kMostImages * Layout::kMostValues)) {
    refuse_size(images);
  }
  const std::string& name = images.layout.empty() ? clues.given : images.layout;
  const auto layout = name.empty() ? guess(images, clues) : try_layout(name, images, clues.wanted);
  if (!layout)
    refuse("{} is {}, which --layout {} does not fit", images.origin, images.form(), name);
  if (layout->count() > Layout::kMostImages || layout->shape().size() > Layout::kMostValues) {
    refuse_size(images);
  }
  return *layout;
}

}  // namespace covey
