#pragma once

#include "data/opening.hpp"

/// Folders of HDF5, NetCDF-4 or .npz files, each with some of the samples or with one.
namespace covey {

/// Whether it has the ending of such a file.
bool is_shard(const std::string& path);

/// Those at any depth of a folder, by their paths within it, in natural order.
std::vector<std::string> shards_in(const std::string& folder, const ReadOptions& options);

/// Their arrays of one name joined, for each split that their paths name. The ranks share the look
/// at each file. Collective.
OpenData open_shards(const Group& group, const std::string& folder,
                     const std::vector<std::string>& shards, const ReadOptions& options,
                     const ModelClues& model);

}  // namespace covey
