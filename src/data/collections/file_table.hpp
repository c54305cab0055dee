#pragma once

#include "data/collections/collection.hpp"

/// Tables with a row for each image file.
#include "data/read_options.hpp"
namespace covey {

/// The names of columns; those that are not wanted are empty. The options name those of the labels
/// and the masks.
struct TableColumns {
  std::string files, groups;
};

/// The files are named relative to `root`, or else to the table. They may lack their endings.
Collection collection_in_table(const std::string& path, const TableColumns& columns,
                               const std::string& root, const ReadOptions& options);

/// Refuses a folder whose images have no targets but in a table, with the command that reads that.
void refuse_overlooked_table(const Collection& folder);

}  // namespace covey
