#include <algorithm>
#include <array>

#include "graph/operation.hpp"

namespace covey {

namespace ops {
#include "operation_files.inc"
}

const std::vector<OperationType>& operation_types() {
  static const std::vector<OperationType> all = [] {
    std::vector<OperationType> types;
    for (const auto types_of_file : ops::kFiles) {
      std::ranges::move(types_of_file(), std::back_inserter(types));
    }
    return types;
  }();
  return all;
}

const OperationType* find_operation(std::string_view name) {
  const auto found = std::ranges::find(operation_types(), name, &OperationType::name);
  return found == operation_types().end() ? nullptr : &*found;
}

}  // namespace covey
