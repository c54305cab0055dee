#pragma once

#include "base/field.hpp"
#include "cluster/group.hpp"
#include "data/stored_images.hpp"

/// Each node may read a copy of the data, as on its own scratch disk. These refuse copies that
/// differ, before the ranks could go different ways. They are collective.
namespace covey {

/// By their names, shapes and types, and by how they are stored.
void require_same_copy(const Group& group, const std::vector<StoredArray>& arrays,
                       const std::string& origin);
/// By some rows, which are spread evenly, or by all if they are small.
void require_same_copy(const Group& group, const Field& field, const std::string& origin);
/// By a few rows, if those can be read by themselves.
void require_same_copy(const Group& group, const StoredImages& stored);
void require_same_copy(const Group& group, std::span<const Index> numbers,
                       const std::string& origin);
void require_same_copy(const Group& group, const std::vector<std::string>& names,
                       const std::string& origin);

}  // namespace covey
