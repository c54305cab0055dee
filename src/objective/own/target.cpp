#include "objective/own/target.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Whether they differ only by sides of 1.
bool are_alike(const Shape& one, const Shape& other) {
  const auto is_long = [](Index side) { return side != 1; };
  std::vector<Index> ours, theirs;
  std::ranges::copy_if(one, std::back_inserter(ours), is_long);
  std::ranges::copy_if(other, std::back_inserter(theirs), is_long);
  return ours == theirs;
}

const Field& numbers_of(const DataFile& file, const std::string& split, const Shape& expected) {
  const Field& numbers = file.numbers(split, expected.rank() > 1 ? expected.spatial() : Shape{});
  if (numbers) return numbers;
  throw AgreedError(
      Status::usage,
      file.targets_origin(split) + " holds strings, but a loss of the model's own takes numbers");
}

[[noreturn]] void refuse_shape(const DataFile& file, const std::string& split,
                               const Target& wanted) {
  throw AgreedError(
      Status::usage,
      fmt::format("{} has {} values for each sample, but the model's target {} takes {}",
                  file.targets_origin(split), shape_text(file.numbers(split).shape), wanted.name,
                  shape_text(wanted.shape)));
}

}  // namespace

Target Target::of(const FieldFiles& files, std::size_t which, const std::string& split,
                  const std::string& name, const std::optional<Shape>& declared,
                  const Shape& input) {
  const DataFile& file = files.labelled(which, split);
  Shape found = numbers_of(file, split, declared.value_or(Shape{})).shape;
  const bool follows = found.rank() > 1 && found.spatial() == file.shape(split).spatial();
  if (follows) found = input.spatial().with(found.channels());
  if (!declared || are_alike(found, *declared)) return {name, declared.value_or(found)};
  // A map grows with its input. Any other shape might broadcast, and so pass unseen.
  if (declared->pixels() > 1 && follows && found.channels() == declared->channels())
    return {name, found};
  refuse_shape(file, split, {name, *declared});
}

Field Target::read(const FieldFiles& files, std::size_t which, const std::string& split) const {
  const DataFile& file = files.labelled(which, split);
  Field values = numbers_of(file, split, shape);
  if (const Review review = file.review_of_numbers(split); review.has_gaps()) {
    throw AgreedError(
        Status::usage,
        fmt::format("{}: sample {} has a value that is NaN or marked as missing, which a loss of "
                    "the model's own cannot leave out; give it a number and a mask",
                    file.targets_origin(split), review.first_missing));
  }
  const Shape input = file.shape(split);
  if (lies_on(input) && values.shape == input.spatial().with(shape.channels()))
    return values;  // and is cut as that is
  if (!are_alike(values.shape, shape)) refuse_shape(file, split, *this);
  values.shape = shape;
  return values;
}

void Target::check_movable(const Augmentation& kinds, const Shape& input, bool is_class,
                           const Accepted& accepted) const {
  const auto refuse_kinds = [&](std::string_view which, std::string_view reason) {
    refuse(
        "--augment {} cannot be used, since the model's target {} {}. Leave that out, or distort "
        "both in a data set of Python's",
        which, name, reason);
  };
  if (kinds.mixup) refuse_kinds("mixup", "may not be something to blend");
  if (!kinds.moves_pixels() || is_class) return;
  if (shape.pixels() == 1 || shape.rank() != input.rank()) {
    accepted.confirmed(
        Risk::fixed_targets,
        fmt::format(
            "--augment mirrors, turns or moves the inputs, but leaves the target {} as it is, "
            "which is wrong for positions, sizes and directions",
            name));
  } else if (shape.spatial() != input.spatial()) {
    refuse_kinds("that moves pixels", "has other sides than the input");
  } else if (kinds.uncovers() || kinds.resized_crop) {
    refuse_kinds("crop, rotate or resized-crop",
                 "has no values between its pixels or beyond its edge");
  }
}

std::optional<std::vector<Index>> classes_in(const SampleSet& data, std::size_t target) {
  const Field& field = data.targets[target].values;
  if (field.shape.size() != 1) return std::nullopt;
  std::vector<double> values(data.size());
  std::map<double, Index> places;
  for (Index sample = 0; double& value : values) {
    value = field.numbers(data.row(sample++)).front();
    if (value != std::floor(value)) return std::nullopt;
    places[value] = 0;
  }
  constexpr Index kFew = 12;
  if (std::ssize(places) > std::max(kFew, data.size() / 2)) return std::nullopt;
  for (Index next = 0; auto& [value, place] : places) place = next++;
  std::vector<Index> classes(values.size());
  std::ranges::transform(values, classes.begin(), [&](double value) { return places[value]; });
  return classes;
}

}  // namespace covey
