#include "data/pictures/loading.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/node_memory.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"
#include "data/pictures/picture_folder.hpp"
#include "data/stored_images.hpp"

namespace covey {
namespace {

const PictureFolder::Split& chosen_split(const PictureFolder& folder, const std::string& path,
                                         const std::vector<std::string>& preferred) {
  for (const std::string& name : preferred) {
    const auto found = std::ranges::find(folder.splits, name, &PictureFolder::Split::name);
    if (found != folder.splits.end()) return *found;
  }
  refuse("{} has no folder for the split '{}'", path, preferred.front());
}

struct Selection {
  std::string split = "root";
  std::vector<std::string> files;  ///< empty if the choice is no pictures
  Index left_out = 0;              ///< files beside them that belong to no other split
};

/// Names all that the folder holds besides the chosen split.
void warn_of_the_rest(const PictureFolder& folder, const std::string& path,
                      const PictureFolder::Split& chosen, const ReadingListener& listener) {
  for (const auto& [name, files] : folder.splits) {
    if (name == chosen.name) continue;
    listener.warn(fmt::format("left out the {} of the split {} in {}; --split chooses",
                              counted(std::ssize(files), "file"), name, path));
  }
  for (const std::string& file : folder.strays) {
    listener.warn(fmt::format("skipped: {} is outside the split {}; give it by its own name",
                              path_in(path, file), chosen.name));
  }
  for (const std::string& file : folder.others) {
    listener.warn(fmt::format("skipped: {} is not a JPEG or PNG image", path_in(path, file)));
  }
}

Selection select_files(const PictureChoice& choice, const ReadingListener& listener) {
  const bool is_alone = choice.paths.size() == 1;
  Selection selection;
  for (const std::string& path : choice.paths) {
    if (const auto folder = PictureFolder::find(path, choice.reading, choice.output)) {
      const PictureFolder::Split& split = chosen_split(*folder, path, choice.splits);
      for (const auto& file : split.files) selection.files.push_back(path_in(path, file.path));
      if (is_alone) selection.split = split.name;
      warn_of_the_rest(*folder, path, split, listener);
      selection.left_out += std::ssize(folder->strays) + std::ssize(folder->others);
    } else if (is_folder(path)) {
      if (!is_alone) refuse("the folder {} has no JPEG or PNG files", path);
    } else if (!is_alone || is_picture(path)) {
      refuse_array_options(choice.reading, path);
      selection.files.push_back(path);
    }
  }
  return selection;
}

void check_scale(const PictureSet& pictures, std::optional<double> scale) {
  const auto mix = pictures.mixed_depths();
  if (!scale || !mix) return;
  refuse("{}, and --pixel-scale {} cannot suit both; give the two kinds separately", *mix, *scale);
}

}  // namespace

std::optional<LoadedPictures> load_pictures(const Group& group, const PictureChoice& choice,
                                            const Shape& input, const ReadingListener& listener) {
  Selection selection;
  const std::vector<std::string>& files = selection.files;
  group.on_chief([&] {
    selection = select_files(choice, listener);
    if (files.empty() || (input.rank() == 3 && (input[2] == 1 || input[2] == 3))) return;
    refuse("the model takes {}, which no image file gives", shape_text(input));
  });
  const Index listed = group.broadcast_value(std::ssize(files));
  if (listed == 0) return std::nullopt;

  PictureSet pictures(group, files, choice.skip_bad, listener);
  group.on_chief([&] { check_scale(pictures, choice.reading.pixel_scale); });
  const ImageForm form = pictures.form(
      choice.keeps_size ? std::nullopt : std::optional(Extent{input[0], input[1]}), input[2]);
  const std::size_t bytes = group.broadcast_value(pictures.readable_count()) * form.bytes();
  group.agree([&] { check_fits_memory(bytes, choice.paths.front(), "use covey pack first"); });
  const Group node = group.node();
  const Mapping memory = share_on_node(group, node, bytes);
  Dataset data{.name = selection.split};
  pictures.decode(form, [&](Index file, std::span<const std::byte> pixels) {
    std::ranges::copy(pixels, &memory.bytes()[data.files.size() * form.bytes()]);
    data.files.push_back(files[file]);
  });

  const Group node_chiefs = group.split(node.is_chief() ? 0 : 1);
  if (node.is_chief()) node_chiefs.broadcast(memory.bytes());
  node.barrier();
  const Index count = group.broadcast_value(pictures.readable_count());
  data.inputs = {count, shape_of(form.shape), form.type,
                 choice.reading.pixel_scale.value_or(form.white()), memory};
  return LoadedPictures{std::move(data), listed - count + selection.left_out};
}

}  // namespace covey
