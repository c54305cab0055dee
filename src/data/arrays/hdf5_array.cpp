// HDF5 converts numbers to this machine's types as it reads them. MATLAB 7.3 files are HDF5 in
// which each array has the attribute MATLAB_class, and its axes in reverse.
#include "data/arrays/hdf5_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <filesystem>
#include <memory>

#include <cmath>
#include "base/text.hpp"
#include "data/arrays/byte_stream.hpp"
#include "data/arrays/coding.hpp"
#include "data/arrays/hdf5_virtual.hpp"

namespace covey {
namespace {

using HighFive::DataSet;
using Kind = Element::Kind;
using Opener = std::function<DataSet()>;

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

bool is_virtual(const DataSet& dataset) {
  return H5Pget_layout(dataset.getCreatePropertyList().getId()) == H5D_VIRTUAL;
}

/// The rows in a chunk. A virtual data set keeps each source open until it is closed itself, so it
/// is opened anew for the rows of a few sources at a time.
Index grain_of(const DataSet& dataset) {
  constexpr std::size_t kMostSources = 32;
  const auto creation = dataset.getCreatePropertyList();
  std::array<hsize_t, H5S_MAX_RANK> chunk{1};
  if (std::size_t sources = 0; is_virtual(dataset)) {
    H5Pget_virtual_count(creation.getId(), &sources);
    chunk[0] = dataset.getDimensions().at(0) * kMostSources / std::max(sources, kMostSources);
  } else if (H5Pget_layout(creation.getId()) == H5D_CHUNKED) {
    H5Pget_chunk(creation.getId(), chunk.size(), chunk.data());
  }
  return std::max<Index>(1, static_cast<Index>(chunk[0]));
}

/// Reads whole chunks at a time, so that each is decoded once, unless they are too large for that.
void read_slabs(const Opener& open, const StoredArray& array, Range rows, const Sink& sink) {
  constexpr Index kMostBytes = Index{1} << 28;
  if (array.size() == 0) return;
  std::vector<std::size_t> count = array.dims, start(count.size());
  const auto each =
      static_cast<Index>(array.size()) / array.rows() * static_cast<Index>(array.element.size);
  const Index least = array.is_slow ? 1 : std::max<Index>(1, kPieceBytes / each);
  const Index run = std::min(round_up(least, array.grain), std::max<Index>(1, kMostBytes / each));
  std::vector<std::byte> slab;
  for (Index first = rows.begin, end = 0; first < rows.end; first = end) {
    end = std::min(rows.end, round_up(first + 1, run));
    slab.resize((end - first) * each);
    if (count.empty()) {
      open().read_raw(slab.data(), native_type(array.element));
    } else {
      start[0] = first;
      count[0] = end - first;
      open().select(start, count).read_raw(slab.data(), native_type(array.element));
    }
    sink(slab);
  }
}

void read_box(const DataSet& dataset, const Element& element, Index row, const Box& box,
              std::span<std::byte> bytes) {
  std::vector<std::size_t> start{static_cast<std::size_t>(row)}, count{1};
  start.insert(start.end(), box.start.begin(), box.start.end());
  count.insert(count.end(), box.sides.begin(), box.sides.end());
  dataset.select(start, count).read_raw(bytes.data(), native_type(element));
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

bool has_gaps(const DataSet& dataset, const std::string& /*origin*/) {
  H5D_space_status_t status{};
  H5Dget_space_status(dataset.getId(), &status);
  return status != H5D_SPACE_STATUS_ALLOCATED && !is_virtual(dataset);
}

/// Its sources if it is virtual, or the raw files in which it is stored.
std::vector<std::string> more_files_of(const DataSet& dataset, const std::string& origin) {
  if (is_virtual(dataset)) return virtual_sources(dataset, file_of(dataset), origin);
  const auto creation = dataset.getCreatePropertyList();
  std::vector<std::string> paths;
  for (int i = 0; i < H5Pget_external_count(creation.getId()); ++i) {
    std::array<char, PATH_MAX> name{};
    H5Pget_external(creation.getId(), i, name.size() - 1, name.data(), nullptr, nullptr);
    paths.emplace_back(name.data());
  }
  return paths;
}

/// HDF5 gives zeros for what was never written, so a tiny file can claim any size.
void check_storage(const DataSet& dataset, const std::string& origin) {
  check_filters(dataset.getCreatePropertyList().getId(), origin);
  if (is_virtual(dataset)) virtual_sources(dataset, file_of(dataset), origin);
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

/// Calls `use` with the data set and its origin, and refuses where HDF5 fails.
template <class Use>
auto bound_to(const Opener& open, const std::string& origin, Use use) {
  return [=] { return reading_hdf5(origin, [&] { return use(open(), origin); }); };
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
  array.read_texts = bound_to([kept = dataset] { return kept; }, origin,
                              kind == "char" ? matlab_rows : matlab_cells);
}

void set_readers(const Opener& open, const DataSet& dataset, StoredArray& array) {
  if (const haddr_t offset = H5Dget_offset(dataset.getId());
      offset != HADDR_UNDEF && dataset.getDataType() == native_type(array.element)) {
    array.offset = offset;
    return read_in_place(array);
  }
  array.grain = grain_of(dataset);
  array.is_slow = is_virtual(dataset);
  array.read_by([open, outline = array](Range rows, const Sink& sink) {
    reading_hdf5(outline.origin, [&] { read_slabs(open, outline, rows, sink); });
  });
  array.read_box = [open, origin = array.origin, element = array.element](
                       Index row, const Box& box, std::span<std::byte> bytes) {
    reading_hdf5(origin, [&] { read_box(open(), element, row, box, bytes); });
  };
  array.is_slow |= !can_read_hdf5_aside();
}

Attribute attribute_of(const DataSet& dataset, const char* name) {
  if (!dataset.hasAttribute(name)) return {};
  const HighFive::Attribute stored = dataset.getAttribute(name);
  const HighFive::DataType type = stored.getDataType();
  if (type.getClass() == HighFive::DataTypeClass::String)
    return {.text = unpadded(stored.read<std::string>())};
  const std::size_t count = stored.getSpace().getElementCount();
  if (!element_of(type).is_number() || count > Attribute::kMostNumbers) return {.text = ""};
  Attribute attribute{std::vector<double>(count), type.getSize() > sizeof(float)};
  if (count > 0) stored.read_raw(attribute.numbers.data());
  return attribute;
}

StoredArray array_of(const Opener& open, const std::string& origin) {
  const DataSet dataset = open();
  StoredArray array{.file = file_of(dataset),
                    .origin = origin,
                    .dims = dataset.getDimensions(),
                    .element = element_of(dataset.getDataType())};
  if (array.element.is_number()) set_readers(open, dataset, array);
  array.check = [check = bound_to(open, origin, check_storage),
                 has_passed = std::make_shared<bool>()] {
    if (!*has_passed) check();
    *has_passed = true;
  };
  array.has_gaps = bound_to(open, origin, has_gaps);
  array.more_files = bound_to(open, origin, more_files_of);
  array.read_texts = bound_to(
      open, origin, [](const DataSet& held, const auto& /*origin*/) { return read_strings(held); });
  if (const std::string kind = matlab_class(dataset); !kind.empty()) {
    take_as_matlab(dataset, kind, array);
    array.read_box = nullptr;
    return array;
  }
  array.is_coordinate = attribute_of(dataset, "CLASS").text == "DIMENSION_SCALE";
  return array.element.is_number()
             ? with_true_values(std::move(array), std::bind_front(attribute_of, dataset))
             : array;
}

}  // namespace

StoredArray open_hdf5_array(const HighFive::File& file, const std::string& name) {
  const std::string origin = fmt::format("{} ({})", file.getName(), name);
  return reading_hdf5(origin, [&] {
    const DataSet dataset = file.getDataSet(name);
    if (!is_virtual(dataset)) return array_of([kept = dataset] { return kept; }, origin);
    return array_of([kept = file, path = name] { return kept.getDataSet(path); }, origin);
  });
}

bool can_read_hdf5_aside() {
  bool is_safe = false;
  H5is_library_threadsafe(&is_safe);
  return is_safe;
}

}  // namespace covey
