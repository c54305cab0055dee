#include <algorithm>
#include <deque>
#include <memory>

#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/hdf5_array.hpp"
#include "data/arrays/lzf_filter.hpp"
#include "data/arrays/uneven.hpp"

namespace covey {
namespace {

using Names = std::vector<std::string>;

/// Anything else is a data set, or a broken link.
bool is_group(const HighFive::File& file, const std::string& name) {
  const hid_t group = H5Gopen2(file.getId(), name.c_str(), H5P_DEFAULT);
  return group >= 0 && H5Gclose(group) >= 0;
}

/// Whether a group holds an array for each sample: they are numbered, or too many for anything
/// else.
bool is_stack(const HighFive::File& file, const std::string& group, const Names& members) {
  constexpr std::size_t kMany = 64;
  const auto is_numbered = [](const std::string& name) {
    return name.find_first_of("0123456789") != std::string::npos;
  };
  return !group.empty() && members.size() > 1 && !is_group(file, group + members.front()) &&
         (members.size() > kMany || std::ranges::all_of(members, is_numbered));
}

StoredArray member_like(const StoredArray& first, const HighFive::File& file,
                        const std::string& name) {
  StoredArray member = open_hdf5_array(file, name);
  member.check();
  if (member.dims.size() == first.dims.size() && member.element == first.element) return member;
  refuse("{} is {}, but {} is {}; all samples must be alike", member.origin, member.form(),
         first.origin, first.form());
}

/// Those with another number of axes than the first are refused when they are read.
Sizes sizes_of(const HighFive::File& file, const Names& members, const StoredArray& first) {
  constexpr double kMostValues = 1 << 28;
  Sizes sizes;
  for (const std::string& name : members) {
    std::vector<std::size_t> dims =
        reading_hdf5(first.origin, [&] { return file.getDataSet(name).getDimensions(); });
    if (dims.size() != first.dims.size()) dims = first.dims;
    const double values = StoredArray{.dims = dims}.size();
    if (dims.size() > 4 || values < 1 || values > kMostValues)
      refuse("{} ({}) is too large for a sample, or empty", file.getName(), name);
    Shape sides;
    for (const std::size_t side : dims) sides.append(static_cast<Index>(side));
    sizes.add(sides);
  }
  return sizes;
}

/// Those of the members that are links, which may lead to other files.
Names files_linked_from(const HighFive::File& file, const Names& members) {
  Names paths{file.getName()};
  for (const std::string& name : members) {
    if (file.getLinkType(name) != HighFive::LinkType::Hard)
      std::ranges::move(open_hdf5_array(file, name).files(), std::back_inserter(paths));
  }
  return paths;
}

/// The members of a group as the rows of one array, in the natural order of their names.
StoredArray stack_of(const HighFive::File& file, const std::string& group, Names members) {
  std::ranges::sort(members, is_naturally_before);
  for (std::string& member : members) member.insert(0, group + '/');
  const auto names = std::make_shared<const Names>(std::move(members));
  const StoredArray first = open_hdf5_array(file, names->front());
  StoredArray stack{.file = first.file,
                    .origin = fmt::format("{} ({})", file.getName(), group),
                    .dims = first.dims,
                    .element = first.element,
                    .check = first.check,
                    .is_slow = !can_read_hdf5_aside()};

  if (!first.element.is_number() || first.column_major) {
    refuse("{} holds other things than an array of numbers for each sample", stack.origin);
  }
  stack.take_sizes(sizes_of(file, *names, first));
  stack.is_rescaled = first.is_rescaled;
  stack.more_files = [names, kept = file] { return files_linked_from(kept, *names); };
  stack.read_by([names, model = first, kept = file](Range rows, const Sink& sink) {
    for (Index i = rows.begin; i < rows.end; ++i) member_like(model, kept, (*names)[i]).read(sink);
  });
  if (first.read_box) {
    stack.read_box = [names, model = first, kept = file](Index row, const Box& box,
                                                         std::span<std::byte> bytes) {
      read_box_of_sample(member_like(model, kept, (*names)[row]), box, bytes);
    };
  }
  return stack;
}

/// Shallow ones first. Links may form a cycle, so the search is bounded. The canonical names are
/// found whatever else there is.
class Search {
 public:
  explicit Search(const HighFive::File& file) : file_(file) {
    constexpr std::ptrdiff_t kMostDepth = 4;
    for (groups_ = {""}; !groups_.empty(); groups_.pop_front()) {
      if (seen_ >= kMostNames || std::ranges::count(groups_.front(), '/') > kMostDepth) break;
      look_into(groups_.front());
    }
    if (seen_ >= kMostNames) add_canonical();
    // Those of a stack come last, where they hide nothing in a list of what the file holds.
    for (const std::string& name : in_stacks_) add(name);
  }

  std::vector<StoredArray> arrays;

 private:
  static constexpr std::size_t kMostNames = 1024;

  void add(const std::string& name) {
    arrays.push_back(named_array(name, [&] { return open_hdf5_array(file_, name); }));
  }

  void look_into(const std::string& group) {
    const Names members = file_.getGroup('/' + group).listObjectNames();
    const bool stacks = is_stack(file_, group, members);
    if (stacks) {
      const std::string name = group.substr(0, group.size() - 1);
      arrays.push_back(named_array(name, [&] { return stack_of(file_, name, members); }));
    }
    for (const std::string& member : members) {
      if (stacks && in_stacks_.size() < kMostNames) in_stacks_.push_back(group + member);
      if (stacks || member.starts_with('#') || ++seen_ > kMostNames) continue;  // '#' is MATLAB's
      is_group(file_, group + member) ? groups_.push_back(group + member + '/')
                                      : add(group + member);
    }
  }

  void add_canonical() {
    for (const std::string group : {"", "train/", "val/", "test/"}) {
      if (!is_group(file_, '/' + group)) continue;
      for (const std::string& name : {group + "images", group + "labels", group + "class_names"}) {
        if (file_.exist(name) && std::ranges::count(arrays, name, &StoredArray::name) == 0)
          add(name);
      }
    }
  }

  const HighFive::File& file_;
  std::deque<std::string> groups_;
  Names in_stacks_;
  std::size_t seen_ = 0;
};

bool is_packed(const HighFive::File& file) {
  if (!file.hasAttribute(kPackedVersionName)) return false;
  const auto version = file.getAttribute(kPackedVersionName).read<Index>();
  if (version > kPackedVersion) {
    refuse("{} is packed in format version {}, but this Covey reads up to {}; upgrade it",
           file.getName(), version, kPackedVersion);
  }
  return true;
}

}  // namespace

std::vector<StoredArray> open_hdf5_arrays(const std::string& path) {
  register_lzf_filter();
  return reading_hdf5(path, [&] {
    const HighFive::File file = open_hdf5(path);
    const bool packed = is_packed(file);
    std::vector<StoredArray> arrays = Search(file).arrays;
    join_shapes(arrays);
    for (StoredArray& array : arrays) {
      if (packed) array.layout = canonical_layout(static_cast<int>(array.dims.size()) - 2);
    }
    return arrays;
  });
}

}  // namespace covey
