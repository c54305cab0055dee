#include "data/feeding/delivery.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

// A delivery is a line of JSON, and then the values of each array in the type and the shape that
// the sample has. Each of those begins at a multiple of 64 bytes. Under `shapes`, the line may
// list other sides for the rows of each array.
#include <cmath>
#include "data/model_clues.hpp"

namespace covey {
namespace {

constexpr Index kAlignment = 64;

/// With so many rows, which it takes off the start of `bytes`.
StoredArray delivered(const StoredArray& sample, const std::string& title, Index count,
                      const Json& shapes, std::span<const std::byte>& bytes) {
  StoredArray array{.name = sample.name,
                    .origin = fmt::format("{} of {}", sample.name, title),
                    .dims = sample.dims,
                    .element = sample.element,
                    .usual_layout = sample.usual_layout};
  array.dims.front() = count;
  Sizes sizes;
  for (const Json& listed : shapes.items()) {
    Shape sides;
    for (const Json& side : listed.items()) sides.append(std::llround(side.number().value_or(0)));
    sizes.add(sides);
  }
  if (sizes.count() > 0) array.take_sizes(std::move(sizes));
  const auto offset_of = [outline = array](Index row) {
    return outline.start_of(row) * static_cast<Index>(outline.element.size);
  };
  const Index taken = round_up(offset_of(count), kAlignment);
  if (count < 1 || taken > std::ssize(bytes)) fail("{} came cut short", array.origin);
  array.read_by([bytes, offset_of](Range rows, const Sink& sink) {
    sink(bytes.first(offset_of(rows.end)).subspan(offset_of(rows.begin)));
  });
  bytes = bytes.subspan(taken);
  return array;
}

/// A message counts the samples of the delivery, but the user knows them by their `keys`.
std::string with_key(std::string message, const std::vector<std::string>& keys) {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    for (const char* noun : {"sample", "image"}) {
      const std::string mention = fmt::format("{} {} ", noun, i);
      if (const std::size_t at = message.find(mention); at != std::string::npos)
        return message.replace(at, mention.size(), fmt::format("item {} ", keys[i]));
    }
  }
  return message;
}

void require_same_form(const SampleSet& sample, const SampleSet& later, const std::string& title,
                       bool may_differ_in_size) {
  const Field &usual = sample.lead().inputs, &own = later.lead().inputs;
  if (!may_differ_in_size && (own.sizes || own.shape != usual.shape))
    ModelClues{}.refuse_sizes(fmt::format("the first were {}, but {} has some of {}",
                                          shape_text(usual.shape), title, shapes_text(own)));
  for (std::size_t i = 0; i < sample.targets.size(); ++i) {
    if (later.targets[i].values.has_gaps && !may_have_gaps(sample.targets[i].values))
      refuse(
          "{} has labels that are NaN, as the first samples had not; mark them with a number, and "
          "name that with --ignore-label",
          title);
  }
  const auto is_alike = [&](const Field* one, const Field* other) {
    const bool has_the_axes = one->shape.rank() == other->shape.rank() &&
                              one->shape.channels() == other->shape.channels();
    return one->type == other->type &&
           (may_differ_in_size ? has_the_axes : one->shape == other->shape);
  };
  if (std::ranges::equal(fields_in(sample), fields_in(later), is_alike)) return;
  refuse(
      "{} cannot be read as the first samples were, whose values lay from 0 to 255; give "
      "--pixel-scale, or make them floats",
      title);
}

}  // namespace

Unpack unpacker(const Manifest& manifest, const std::vector<StoredArray>& arrays,
                const SampleSet& sample, const ReadArrays& read, bool may_differ_in_size) {
  std::vector<StoredArray> fed, fixed;
  for (const std::string& name : manifest.arrays) {
    const auto found = std::ranges::find(arrays, name, &StoredArray::name);
    if (found == arrays.end()) fail("{} lacks the array {}", manifest.folder, name);
    fed.push_back(*found);
  }
  for (const StoredArray& array : arrays) {
    if (array.name == "class_names")
      fixed.push_back(array_of_texts(array.name, array.origin, array.read_texts()));
  }
  return [=](std::span<const std::byte> bytes) {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const std::string_view line = text.substr(0, text.find('\n') + 1);
    const Json header = Json::parse(line);
    const std::string title = header.text_at("title").value_or("a batch");
    bytes = bytes.subspan(line.size());

    std::vector<StoredArray> all = fixed;
    for (const StoredArray& array : fed)
      all.push_back(delivered(array, title, header.integer_at("count").value_or(0),
                              header.at("shapes").at(all.size() - fixed.size()), bytes));
    try {
      Delivery delivery{read(title, std::move(all)), header.integer_at("epochs_done").value_or(0)};
      require_same_form(sample, delivery.samples, title, may_differ_in_size);
      return delivery;
    } catch (const Error& error) {  // which only this rank may have met
      throw Error(error.status(),
                  with_key(error.what(), split_list(header.text_at("keys").value_or(""))));
    }
  };
}

}  // namespace covey
