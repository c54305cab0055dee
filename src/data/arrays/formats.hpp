#pragma once

#include "data/arrays/byte_stream.hpp"

/// The formats that hold arrays. Their readers know nothing of images or labels.
namespace covey {

/// The arrays in a file of any of these formats, which is told by its contents, or in a folder.
std::vector<StoredArray> open_arrays(const std::string& path);

/// Those in a folder's IDX, .npy or CIFAR files. There may be none.
std::vector<StoredArray> arrays_in_folder(const std::string& folder);

/// `covey pack` leaves the version of its format in this attribute of the root.
inline constexpr const char* kPackedVersionName = "covey_data_version";
inline constexpr int kPackedVersion = 1;

/// HDF5, and so MATLAB 7.3.
std::vector<StoredArray> open_hdf5_arrays(const std::string& path);

bool is_idx(std::string_view first_bytes);
StoredArray open_idx(const Contents& contents);

bool is_npy(std::string_view first_bytes);
StoredArray open_npy(const Contents& contents);
std::vector<StoredArray> open_npz(const std::string& path);

/// The binary version of CIFAR-10 or CIFAR-100: its folder, or one of its files. Nothing if `path`
/// is neither.
std::vector<StoredArray> open_cifar(const std::string& path);

}  // namespace covey
