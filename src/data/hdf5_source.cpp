#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "data/hdf5_file.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

using HighFive::DataSet;
using HighFive::DataTypeClass;

HighFive::DataType native(Type type) {
  return with_pixel_type(type, []<class T>(T) { return HighFive::create_datatype<T>(); });
}

bool is_numeric(const DataSet& dataset) {
  const DataTypeClass kind = dataset.getDataType().getClass();
  return kind == DataTypeClass::Integer || kind == DataTypeClass::Float;
}

/// The pixel type that holds the file's values as they are, if there is one.
std::optional<Type> exact_type(const HighFive::DataType& stored) {
  if (stored.getClass() == DataTypeClass::Float)
    return stored.getSize() > 4 ? Type::f64 : Type::f32;
  if (H5Tget_sign(stored.getId()) != H5T_SGN_NONE || stored.getSize() > 2) return std::nullopt;
  return stored.getSize() == 1 ? Type::u8 : Type::u16;
}

/// Reads wider integers as bytes, a run of whole chunks at a time so that each is decoded once.
void read_narrowed(const DataSet& dataset, const std::string& origin, std::span<std::byte> bytes) {
  std::vector<std::size_t> count = dataset.getDimensions();
  std::vector<std::size_t> start(count.size());
  const std::size_t images = count[0];
  const std::size_t values = bytes.size() / images;
  std::vector<hsize_t> chunk(count.size(), 1);
  if (const auto list = dataset.getCreatePropertyList();
      H5Pget_layout(list.getId()) == H5D_CHUNKED) {
    H5Pget_chunk(list.getId(), static_cast<int>(chunk.size()), chunk.data());
  }
  const std::size_t run = chunk[0] * std::max<std::size_t>(1, (1 << 22) / (chunk[0] * values));

  std::vector<std::int16_t> wide;  // HDF5 clamps what does not fit, which is out of range still
  for (; start[0] < images; start[0] += run) {
    count[0] = std::min(run, images - start[0]);
    wide.resize(count[0] * values);
    dataset.select(start, count).read_raw(wide.data());
    if (const auto [least, most] = std::ranges::minmax(wide); least < 0 || most > 255) {
      refuse(
          "{} has integer pixels outside 0 to 255; say what to divide them by with --pixel-scale",
          origin);
    }
    std::ranges::transform(wide, &bytes[start[0] * values], [](auto v) { return std::byte(v); });
  }
}

class Hdf5Source final : public Source {
 public:
  explicit Hdf5Source(const std::string& path) : path_(path), file_(open_hdf5(path)) {}

  std::vector<std::string> splits() const override {
    return reading_hdf5(path_, [&] {
      std::vector<std::string> found;
      for (const char* split : {"train", "val", "test", "root"}) {
        if (file_.exist(member(split, "images"))) found.emplace_back(split);
      }
      if (found.empty()) {
        refuse(
            "{} has no 'images', at its root or in a group 'train', 'val' or 'test'; it holds: {}",
            path_, fmt::join(file_.listObjectNames(), ", "));
      }
      return found;
    });
  }

  StoredImages images(const std::string& split, bool any_range) const override {
    return reading_hdf5(path_, [&] {
      std::string origin = split_name(path_, split);
      DataSet dataset = file_.getDataSet(member(split, "images"));
      if (!is_numeric(dataset)) refuse("{}: the images are not numbers", origin);
      const std::optional<Type> exact = exact_type(dataset.getDataType());

      StoredImages stored{.type = exact.value_or(any_range ? Type::f32 : Type::u8)};
      stored.set_dims(dataset.getDimensions(), origin);
      // An external link leads to a data set whose offset is one in another file.
      const haddr_t offset = H5Dget_offset(dataset.getId());
      if (offset != HADDR_UNDEF && offset % size_of(stored.type) == 0 &&
          dataset.getDataType() == native(stored.type) && is_here(dataset)) {
        stored.offset = offset;
      }
      stored.read = [=, type = stored.type](std::span<std::byte> bytes) {
        reading_hdf5(origin, [&] {
          if (!exact && !any_range) return read_narrowed(dataset, origin, bytes);
          dataset.read_raw(bytes.data(), native(type));
        });
      };
      return stored;
    });
  }

  std::optional<Labels> labels(const std::string& split) const override {
    return reading_hdf5(path_, [&]() -> std::optional<Labels> {
      if (!file_.exist(member(split, "labels"))) return std::nullopt;
      const std::string origin = split_name(path_, split);
      return Labels{origin, whole_numbers(file_.getDataSet(member(split, "labels")), origin),
                    class_names(split)};
    });
  }

 private:
  static std::string member(const std::string& split, const std::string& name) {
    return split == "root" ? name : split + "/" + name;
  }

  bool is_here(const DataSet& dataset) const {
    std::string name(path_.size() + 1, '\0');
    const auto length = H5Fget_name(dataset.getId(), name.data(), name.size());
    return length == std::ssize(path_) && name.starts_with(path_);
  }

  static std::vector<Index> whole_numbers(const DataSet& dataset, const std::string& origin) {
    const auto dims = dataset.getDimensions();
    if (!is_numeric(dataset) || dims.empty() || dims[0] != dataset.getElementCount() ||
        dims[0] > StoredImages::kMaxCount) {
      refuse("{}: the labels, of shape ({}), must be one whole number for each image", origin,
             fmt::join(dims, ", "));
    }
    std::vector<double> numbers(dims[0]);
    dataset.read_raw(numbers.data());
    for (const double number : numbers) {
      if (number == std::floor(number) && std::abs(number) < 0x1p53) continue;
      refuse("{}: the label {} is not a whole number below 2^53", origin, number);
    }
    return {numbers.begin(), numbers.end()};
  }

  std::vector<std::string> class_names(const std::string& split) const {
    for (const std::string& name : {member(split, "class_names"), member("root", "class_names")}) {
      if (!file_.exist(name)) continue;
      const DataSet dataset = file_.getDataSet(name);
      if (dataset.getDataType().getClass() != DataTypeClass::String ||
          dataset.getElementCount() > Classes::kMost) {
        refuse("{}: class_names must be a list of at most {} strings", path_,
               with_commas(Classes::kMost));
      }
      return read_strings(dataset);
    }
    return {};
  }

  std::string path_;
  HighFive::File file_;
};

}  // namespace

std::unique_ptr<Source> open_hdf5_source(const std::string& path) {
  return std::make_unique<Hdf5Source>(path);
}

}  // namespace covey
