#pragma once

#include "model/model_file.hpp"

namespace covey {

/// The model that `name` stands for. The run in `folder` keeps an imported one that it has stored
/// if the file is gone. A run of the first edition also keeps it while the file has the same
/// parameters, since today's importer may make another graph of them, or none.
ModelFile model_of_run(const std::string& name, const std::string& folder);

}  // namespace covey
