#pragma once

#include "data/arrays/byte_stream.hpp"

/// The formats that hold arrays. Their readers know nothing of images or labels.
namespace covey {

/// The arrays in a file of any of these formats, which is told by its contents. Of a folder, those
/// in its IDX, .npy or CIFAR files, of which there may be none.
std::vector<StoredArray> open_arrays(const std::string& path);

/// `covey pack` leaves the version of its format in this attribute of the root.
inline constexpr const char* kPackedVersionName = "covey_data_version";
inline constexpr int kPackedVersion = 3;

/// That of samples with so many spatial axes, and with channels last.
inline std::string canonical_layout(int spatial_axes) {
  return spatial_axes == 1 ? "nlc" : spatial_axes == 3 ? "ndhwc" : "nhwc";
}

/// HDF5, and so MATLAB 7.3.
std::vector<StoredArray> open_hdf5_arrays(const std::string& path);

/// MATLAB's formats 5 to 7.
std::vector<StoredArray> open_matlab_arrays(const std::string& path);

/// Series as text, each after its label or in the format .ts: `images` and `labels`, after
/// `prefix`.
std::vector<StoredArray> open_series(const std::string& path, const std::string& prefix = "");

/// NetCDF's formats before 4, which is HDF5.
bool is_classic_netcdf(std::string_view first_bytes);
std::vector<StoredArray> open_classic_netcdf(const std::string& path);

bool is_idx(std::string_view first_bytes);
StoredArray open_idx(const Contents& contents);

bool is_npy(std::string_view first_bytes);
StoredArray open_npy(const Contents& contents);
std::vector<StoredArray> open_npz(const std::string& path);

/// The binary version of CIFAR-10 or CIFAR-100: its folder, or one of its files. Nothing if `path`
/// is neither.
std::vector<StoredArray> open_cifar(const std::string& path);

}  // namespace covey
