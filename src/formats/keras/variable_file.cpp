#include "formats/keras/variable_file.hpp"

#include <hdf5.h>

#include "data/arrays/byte_stream.hpp"
#include "graph/declaration.hpp"

namespace covey::keras {
namespace {

/// The most that unpacking makes of a stored byte. Refuses values that lie in other files, and
/// filters that HDF5 would load a library for.
double expansion_of(const HighFive::DataSet& dataset, const std::string& path) {
  const HighFive::DataSetCreateProps properties = dataset.getCreatePropertyList();
  const hid_t id = properties.getId();
  if (H5Pget_layout(id) == H5D_VIRTUAL || H5Pget_external_count(id) != 0)
    refuse("the weights {:?} are kept in another file", path);
  const int filters = H5Pget_nfilters(id);
  for (int i = 0; i < filters; ++i) {
    const H5Z_filter_t filter =
        H5Pget_filter2(id, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE &&
        filter != H5Z_FILTER_FLETCHER32)
      refuse("the weights {:?} are compressed otherwise than with gzip", path);
  }
  return filters > 0 ? kBestCompression : 1;
}

}  // namespace

VariableFile::VariableFile(HighFive::File file)
    : file_(std::move(file)), unread_bytes_(static_cast<double>(file_.getFileSize())) {}

bool VariableFile::has(const std::string& path) const {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    H5L_info2_t link{};
    const herr_t status =
        H5Lget_info2(file_.getId(), path.substr(0, end).c_str(), &link, H5P_DEFAULT);
    if (status < 0 || link.type != H5L_TYPE_HARD) return false;
  }
  return true;
}

std::optional<HighFive::Group> VariableFile::group(const std::string& path) const {
  return has(path) ? std::optional(file_.getGroup(path)) : std::nullopt;
}

Array VariableFile::read(const std::string& path) {
  if (!has(path)) refuse("it does not hold the weights {:?}", path);
  const HighFive::DataSet dataset = file_.getDataSet(path);
  const double expansion = expansion_of(dataset, path);
  const HighFive::DataType type = dataset.getDataType();
  if (type.getClass() != HighFive::DataTypeClass::Float &&
      type.getClass() != HighFive::DataTypeClass::Integer)
    refuse("the weights {:?} are not float16, float32 or float64", path);

  Array array{dataset.getDimensions()};
  double values = 1;
  for (const std::size_t side : array.dims) values *= static_cast<double>(side);
  unread_bytes_ -= values * static_cast<double>(type.getSize()) / expansion;
  if (std::ssize(array.dims) > Shape::kMostAxes || values < 1 || values > kMaxValues ||
      unread_bytes_ < 0)
    refuse("the weights {:?} claim a shape that the file does not hold", path);
  array.values.resize(static_cast<std::size_t>(values));
  dataset.read_raw(array.values.data());
  return array;
}

}  // namespace covey::keras
