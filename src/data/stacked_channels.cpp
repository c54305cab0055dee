#include "data/stacked_channels.hpp"

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/name_lists.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

constexpr const char *kEnding = "_stacked", *kTargetsEnding = "_joined";

/// One of the arrays.
struct Plane {
  StoredImages images;
  double divisor = 1;

  std::vector<std::byte> read(Range samples) const {
    std::vector<std::byte> all;
    images.read(samples, [&](auto bytes) { all.insert(all.end(), bytes.begin(), bytes.end()); });
    return all;
  }

  std::vector<std::byte> read(Index sample, const Box& box) const {
    std::vector<std::byte> all(box.sides.size() * images.shape().channels() *
                               size_of(images.form().type));
    images.read_box(sample, box, all);
    return all;
  }
};

Element element_of(Type type) {
  const bool is_real = type == Type::f32 || type == Type::f64;
  return {is_real ? Element::Kind::real : Element::Kind::natural, size_of(type)};
}

/// Gives the sink what is read from each plane, as values of type T with the channels last.
template <class T>
void interleave(const std::vector<Plane>& planes, const Shape& shape, const Sink& sink,
                const auto&... part) {
  std::vector<T> all;
  for (Index first = 0; const Plane& plane : planes) {
    const std::vector<std::byte> bytes = plane.read(part...);
    const Index channels = plane.images.shape().channels();
    with_pixel_type(plane.images.form().type, [&]<class Own>(Own) {
      const std::span values(reinterpret_cast<const Own*>(bytes.data()),
                             bytes.size() / sizeof(Own));
      all.resize(values.size() / channels * shape.channels());
      for (Index i = 0; i < std::ssize(values); ++i)
        all[i / channels * shape.channels() + first + i % channels] =
            static_cast<T>(values[i] / plane.divisor);
    });
    first += channels;
  }
  sink(std::as_bytes(std::span(all)));
}

Shape stacked_shape(const std::vector<Plane>& planes) {
  const StoredImages& first = planes.front().images;
  Index channels = 0;
  for (const auto& [images, divisor] : planes) {
    if (images.are_uneven())
      refuse(
          "the samples of {} differ in size, so it cannot be one of several channels; store those "
          "in one array",
          images.array().origin);
    if (images.count() != first.count() || images.shape().spatial() != first.shape().spatial()) {
      refuse(
          "{} has {} of {}, and {} has {} of {}, so they cannot be the channels of one input or "
          "output",
          first.array().origin, with_commas(first.count()), shape_text(first.shape()),
          images.array().origin, with_commas(images.count()), shape_text(images.shape()));
    }
    channels += images.shape().channels();
  }
  return first.shape().spatial().with(channels);
}

/// Wide integers stay integers, since their range decides what they are divided by.
Element settle_type(std::vector<Plane>& planes, const ReadOptions& options) {
  const StoredImages& first = planes.front().images;
  const auto is_alike = [&](const Plane& plane) {
    return plane.images.form().type == first.form().type &&
           has_wide_integers(plane.images.array()) == has_wide_integers(first.array());
  };
  if (std::ranges::all_of(planes, is_alike)) {
    return has_wide_integers(first.array()) ? Element{Element::Kind::integer, sizeof(Index)}
                                            : element_of(first.form().type);
  }
  for (Plane& plane : planes) plane.divisor = options.pixel_scale ? 1 : plane.images.form().white();
  return element_of(Type::f32);
}

void add_reader(const std::vector<Plane>& planes, const Shape& shape, StoredArray& array) {
  const auto some = [planes, shape, element = array.element](const Sink& sink,
                                                             const auto&... part) {
    if (element.kind == Element::Kind::integer)
      return interleave<Index>(planes, shape, sink, part...);
    if (element.size == 1) return interleave<std::uint8_t>(planes, shape, sink, part...);
    if (element.size == 2) return interleave<std::uint16_t>(planes, shape, sink, part...);
    if (element.size == 4) return interleave<float>(planes, shape, sink, part...);
    interleave<double>(planes, shape, sink, part...);
  };
  if (!std::ranges::all_of(planes, [](const Plane& plane) { return plane.images.has_rows(); })) {
    array.read = [some, count = array.rows()](const Sink& sink) { some(sink, Range{0, count}); };
    return;
  }
  const Index step = divide_up(Index{kPieceBytes}, shape.size());
  array.read_by([=](Range samples, const Sink& sink) {
    for (Index at = samples.begin; at < samples.end; at += step)
      some(sink, Range{at, std::min(at + step, samples.end)});
  });
  if (!std::ranges::all_of(planes, [](const Plane& plane) { return plane.images.has_boxes(); }))
    return;
  array.read_box = [some](Index row, const Box& box, std::span<std::byte> bytes) {
    some(filling(bytes), row, Box{box.start.spatial(), box.sides.spatial()});
  };
}

StoredArray stacked(const std::vector<Plane>& planes, const Element& element, const char* ending) {
  constexpr std::array kLayouts{"nc", "nlc", "nhwc", "ndhwc"};
  const Shape shape = stacked_shape(planes);
  const StoredArray& first = planes.front().images.array();
  StoredArray array{.name = first.name + ending,
                    .file = first.file,
                    .origin = fmt::format("{} with its further channels", first.origin),
                    .dims = {static_cast<std::size_t>(planes.front().images.count())},
                    .element = element,
                    .usual_layout = kLayouts.at(shape.rank() - 1)};
  array.dims.insert(array.dims.end(), shape.begin(), shape.end());

  std::vector<std::string> files;
  for (const auto& [images, divisor] : planes) {
    const StoredArray& own = images.array();
    array.recipe +=
        fmt::format("{} {} {} {}\n", own.name, images.layout().name, divisor, own.recipe);
    array.is_rescaled |= own.is_rescaled;
    array.is_slow = array.is_slow || !images.is_quick();
    std::ranges::move(own.files(), std::back_inserter(files));
  }
  array.more_files = [files] { return files; };
  array.has_gaps = [planes] {
    return std::ranges::any_of(planes,
                               [](const Plane& plane) { return plane.images.array().has_gaps(); });
  };
  add_reader(planes, shape, array);
  return array;
}

/// The options for --images or for --labels.
struct Choice {
  const char* option;
  std::string ReadOptions::* given;
};

/// The arrays of a list that are to be channels, or none.
std::vector<std::string> names_to_stack(const OpenData& data, const std::string& given,
                                        const std::string& trained) {
  const std::string& list = given.empty() ? trained : given;
  std::vector<std::string> names = names_in(list);
  const auto is_there = [&](const std::string& name) { return has_match(data.arrays, name); };
  if (names.size() < 2 || has_array(data.arrays, list)) return {};
  if (given.empty() && !std::ranges::all_of(names, is_there)) return {};
  return names;
}

/// Each array as it is stored, by the user's --layout.
std::deque<Source> sources_of(const std::string& path, const Choice& choice,
                              const std::vector<std::string>& names, const ModelClues& model,
                              const OpenData& data) {
  std::deque<Source> sources;
  ReadOptions options = data.options;
  options.size.clear();
  options.channels.reset();
  options.threshold.reset();  // it applies to the result
  for (const std::string& name : names) {
    if (name.empty()) refuse("--{} has an empty name", choice.option);
    options.*choice.given = name;
    sources.emplace_back(path, data.arrays, options, model);
    if (sources.back().splits() != sources.front().splits())
      refuse("in {}, '{}' and '{}' are not in the same splits", path, names.front(), name);
  }
  return sources;
}

void stack_inputs(const std::string& path, const std::vector<std::string>& names,
                  const ModelClues& model, OpenData& data) {
  ReadOptions& options = data.options;
  const std::deque<Source> sources =
      sources_of(path, {"images", &ReadOptions::images}, names, model, data);
  for (const std::string& split : sources.front().splits()) {
    std::vector<Plane> planes;
    planes.reserve(sources.size());
    for (const Source& source : sources) {
      planes.push_back({source.images(split)});
      if (const std::string& doubt = planes.back().images.layout().doubt; !doubt.empty())
        data.warnings.push_back(doubt);
    }
    const Element element = settle_type(planes, options);
    data.arrays.push_back(stacked(planes, element, kEnding));
  }
  options.images = names.front() + kEnding;
  options.layout = options.as_trained.layout = "";
}

/// Unlike pixels, targets keep their numbers whatever their types.
Element type_of_targets(const std::vector<Plane>& planes) {
  const auto type_of = [](const Plane& plane) { return plane.images.form().type; };
  const Type first = type_of(planes.front());
  return element_of(std::ranges::count(planes, first, type_of) == std::ssize(planes) ? first
                                                                                     : Type::f64);
}

void stack_targets(const std::string& path, const std::vector<std::string>& names,
                   const ModelClues& model, OpenData& data) {
  const std::deque<Source> sources =
      sources_of(path, {"labels", &ReadOptions::labels}, names, model, data);
  for (const std::string& split : sources.front().splits()) {
    const auto has_targets = [&](const Source& one) { return one.target_array(split) != nullptr; };
    if (std::ranges::none_of(sources, has_targets)) continue;
    std::vector<Plane> planes;
    for (const Source& source : sources) {
      const std::optional<StoredImages> targets =
          has_targets(source) ? source.targets(split, {}) : std::nullopt;
      if (!targets)
        refuse("{} has no numbers called '{}' for --labels", source.origin(split),
               names[planes.size()]);
      planes.push_back({*targets});
    }
    data.arrays.push_back(stacked(planes, type_of_targets(planes), kTargetsEnding));
  }
  data.options.labels = names.front() + kTargetsEnding;
}

}  // namespace

void stack_channels(const std::string& path, const ModelClues& model, OpenData& data) {
  ReadOptions& options = data.options;
  const auto inputs = names_to_stack(data, options.images, options.as_trained.images);
  const auto targets = names_to_stack(data, options.labels, options.as_trained.labels);
  if (!targets.empty()) options.labels = targets.front();
  if (!inputs.empty()) stack_inputs(path, inputs, model, data);
  if (!targets.empty()) stack_targets(path, targets, model, data);
}

}  // namespace covey
