#pragma once

#include <optional>

#include "data/collections/collection.hpp"
#include "data/read_options.hpp"

namespace covey {

/// The image files at these paths of files and folders, without targets and as the split "root". Of
/// a folder it takes the first of `splits` that it has, and names the rest in warnings. Nothing if
/// there is one path, and that is of something else. Collective; only the chief's has the files.
std::optional<Collection> choose_pictures(const Group& group, const std::vector<std::string>& paths,
                                          const std::vector<std::string>& splits,
                                          const ReadOptions& options);

}  // namespace covey
