// HDF5 converts numbers to this machine's types as it reads them. MATLAB 7.3 files are HDF5 in
// which each array has the attribute MATLAB_class, and its axes in reverse.
#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/hdf5_virtual.hpp"
#include "data/arrays/lzf_filter.hpp"
#include "hdf5/reading.hpp"

namespace covey {
namespace {

using HighFive::DataSet;
using Kind = Element::Kind;

Element element_of(const HighFive::DataType& type) {
  const hid_t id = type.getId();
  const std::size_t size = std::bit_ceil(std::min<std::size_t>(type.getSize(), 8));
  switch (H5Tget_class(id)) {
    case H5T_INTEGER:
      return {H5Tget_sign(id) == H5T_SGN_NONE ? Kind::natural : Kind::integer, size};
    case H5T_FLOAT: return {Kind::real, std::max<std::size_t>(size, 4)};
    case H5T_ENUM:  // which is how h5py stores booleans
      return {H5Tget_member_index(id, "TRUE") == 1 ? Kind::boolean : Kind::integer, size};
    case H5T_STRING: return {Kind::text, type.getSize()};
    default: return {};
  }
}

/// The type of this machine's with that size.
template <class... Ts>
HighFive::DataType native_among(std::size_t size) {
  HighFive::DataType type;
  ((sizeof(Ts) == size ? void(type = HighFive::create_datatype<Ts>()) : void()), ...);
  return type;
}

HighFive::DataType native_type(const Element& element) {
  if (element.kind == Kind::real) return native_among<float, double>(element.size);
  if (element.kind == Kind::integer) {
    return native_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(element.size);
  }
  return native_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(element.size);
}

/// An external link leads to another file than the one that was opened.
std::string file_of(const DataSet& dataset) {
  std::string name(std::max<ssize_t>(0, H5Fget_name(dataset.getId(), nullptr, 0)), '\0');
  H5Fget_name(dataset.getId(), name.data(), name.size() + 1);
  return name;
}

/// Reads a run of whole chunks at a time, so that each is decoded once.
void read_slabs(const DataSet& dataset, const Sink& sink) {
  const Element element = element_of(dataset.getDataType());
  std::vector<std::size_t> count = dataset.getDimensions();
  std::vector<std::size_t> start(count.size());
  const std::size_t rows = count.at(0);
  const std::size_t row_bytes = dataset.getElementCount() / rows * element.size;
  std::vector<hsize_t> chunk(count.size(), 1);
  if (const auto list = dataset.getCreatePropertyList();
      H5Pget_layout(list.getId()) == H5D_CHUNKED) {
    H5Pget_chunk(list.getId(), static_cast<int>(chunk.size()), chunk.data());
  }
  const std::size_t run = chunk[0] * std::max<std::size_t>(1, kPieceBytes / row_bytes / chunk[0]);

  std::vector<std::byte> slab;
  for (; start[0] < rows; start[0] += run) {
    count[0] = std::min(run, rows - start[0]);
    slab.resize(count[0] * row_bytes);
    dataset.select(start, count).read_raw(slab.data(), native_type(element));
    sink(slab);
  }
}

void check_filters(hid_t creation, const std::string& origin) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    refuse("{} needs HDF5's filter {} '{}'; set HDF5_PLUGIN_PATH, or save it with gzip or lzf",
           origin, filter, name.data());
  }
}

bool is_virtual(const DataSet& dataset) {
  return H5Pget_layout(dataset.getCreatePropertyList().getId()) == H5D_VIRTUAL;
}

bool has_gaps(const DataSet& dataset, const std::string& /*origin*/) {
  H5D_space_status_t status{};
  H5Dget_space_status(dataset.getId(), &status);
  return status != H5D_SPACE_STATUS_ALLOCATED && !is_virtual(dataset);
}

/// HDF5 gives zeros for what was never written, so a tiny file can claim any size.
void check_storage(const DataSet& dataset, const std::string& origin) {
  check_filters(dataset.getCreatePropertyList().getId(), origin);
  if (is_virtual(dataset)) check_virtual_sources(dataset, file_of(dataset), origin);
  if (!has_gaps(dataset, origin)) return;
  auto bytes = static_cast<double>(dataset.getDataType().getSize());
  for (const std::size_t dim : dataset.getDimensions()) bytes *= static_cast<double>(dim);
  const auto stored = static_cast<double>(H5Dget_storage_size(dataset.getId()));
  if (bytes > stored * kBestCompression) {
    refuse("{} promises {}, but only {} of it were ever written", origin, bytes_text(bytes),
           bytes_text(stored));
  }
}

std::string matlab_class(const DataSet& dataset) {
  if (!dataset.hasAttribute("MATLAB_class")) return "";
  const auto name = dataset.getAttribute("MATLAB_class").read<std::string>();
  return unpadded(name);
}

/// The rows of a MATLAB char array, which is UTF-16 padded with spaces.
std::vector<std::string> matlab_rows(const DataSet& dataset, const std::string& origin) {
  if (dataset.hasAttribute("MATLAB_empty")) return {""};
  if (matlab_class(dataset) != "char")
    refuse("{} is a cell array of other things than text", origin);
  check_storage(dataset, origin);
  const auto columns = dataset.read<std::vector<std::vector<std::uint16_t>>>();
  std::vector<std::string> rows;
  for (std::size_t row = 0; !columns.empty() && row < columns.front().size(); ++row) {
    std::u16string letters;
    for (const auto& column : columns) letters += static_cast<char16_t>(column[row]);
    letters.resize(letters.find_last_not_of(u' ') + 1);
    rows.push_back(std::filesystem::path(letters).string());
  }
  return rows;
}

std::vector<std::string> matlab_cells(const DataSet& dataset, const std::string& origin) {
  const HighFive::Selection all = dataset.reshapeMemSpace({dataset.getElementCount()});
  std::vector<std::string> texts;
  for (const auto& reference : all.read<std::vector<HighFive::Reference>>()) {
    const auto rows = matlab_rows(reference.dereference<DataSet>(dataset), origin);
    if (rows.size() != 1) refuse("{} has a cell with {} rows of text", origin, rows.size());
    texts.push_back(rows.front());
  }
  return texts;
}

/// Calls `use` with the data set, its origin and its own arguments, and refuses where HDF5 fails.
template <class Use>
auto bound_to(const DataSet& dataset, std::string origin, Use use) {
  return [held = std::make_shared<DataSet>(dataset), name = std::move(origin),
          use](const auto&... arguments) {
    return reading_hdf5(name, [&] { return use(*held, name, arguments...); });
  };
}

void take_as_matlab(const DataSet& dataset, const std::string& kind, StoredArray& array) {
  const std::string& origin = array.origin;
  if (dataset.hasAttribute("MATLAB_object_decode")) {
    refuse("{} is a MATLAB {}; save double() or cellstr() of it instead", origin, kind);
  }
  if (dataset.hasAttribute("MATLAB_empty") || array.dims.empty()) refuse("{} is empty", origin);
  std::ranges::reverse(array.dims);
  array.column_major = array.from_matlab = true;
  if (kind == "logical") array.element.kind = Kind::boolean;
  if (kind != "char" && kind != "cell") return;
  if (kind == "char") array.dims.resize(1);
  array.element = {Kind::text};
  array.read_texts = bound_to(dataset, origin, kind == "char" ? matlab_rows : matlab_cells);
}

StoredArray array_of(const DataSet& dataset, const std::string& origin) {
  const HighFive::DataType type = dataset.getDataType();
  const Element element = element_of(type);
  StoredArray array{.file = file_of(dataset),
                    .origin = origin,
                    .dims = dataset.getDimensions(),
                    .element = element};
  if (const haddr_t offset = H5Dget_offset(dataset.getId());
      offset != HADDR_UNDEF && element.is_number() && type == native_type(element)) {
    array.offset = offset;
  }
  array.check = bound_to(dataset, origin, check_storage);
  array.has_gaps = bound_to(dataset, origin, has_gaps);
  array.read =
      bound_to(dataset, origin, [](const DataSet& held, const auto& /*origin*/, const Sink& sink) {
        read_slabs(held, sink);
      });
  array.read_texts = bound_to(dataset, origin, [](const DataSet& held, const auto& /*origin*/) {
    return read_strings(held);
  });
  if (const std::string kind = matlab_class(dataset); !kind.empty()) {
    take_as_matlab(dataset, kind, array);
  }
  return array;
}

/// Anything else is a data set, or a broken link.
bool is_group(const HighFive::File& file, const std::string& name) {
  const hid_t group = H5Gopen2(file.getId(), name.c_str(), H5P_DEFAULT);
  return group >= 0 && H5Gclose(group) >= 0;
}

/// Shallow ones first. Some files have a data set for each image, and links may form a cycle, so
/// the search is bounded. The canonical names are found whatever else there is.
std::vector<std::string> dataset_names(const HighFive::File& file) {
  constexpr std::size_t kMostNames = 1024;
  constexpr std::ptrdiff_t kMostDepth = 4;
  std::vector<std::string> names;
  std::size_t seen = 0;
  for (std::deque<std::string> groups{""}; !groups.empty(); groups.pop_front()) {
    const std::string group = groups.front();
    if (seen >= kMostNames || std::ranges::count(group, '/') > kMostDepth) break;
    for (const std::string& member : file.getGroup('/' + group).listObjectNames()) {
      if (member.starts_with('#') || ++seen > kMostNames) continue;  // '#' marks MATLAB's own
      const std::string name = group + member;
      is_group(file, name) ? groups.push_back(name + '/') : names.push_back(name);
    }
  }
  for (const std::string group : {"", "train/", "val/", "test/"}) {
    if (seen < kMostNames || !is_group(file, '/' + group)) continue;
    for (const std::string& name : {group + "images", group + "labels", group + "class_names"}) {
      if (file.exist(name) && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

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
    std::vector<StoredArray> arrays;
    for (const std::string& name : dataset_names(file)) {
      const std::string origin = fmt::format("{} ({})", path, name);
      arrays.push_back(named_array(name, [&] {
        return reading_hdf5(origin, [&] { return array_of(file.getDataSet(name), origin); });
      }));
      if (packed) arrays.back().layout = "nhwc";
    }
    return arrays;
  });
}

}  // namespace covey
