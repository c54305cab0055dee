#pragma once

#include <memory>

#include "base/arrays.hpp"
#include "cluster/group.hpp"
#include "exchange/optimization.hpp"
#include "formats/progress.hpp"
#include "graph/parameter_layout.hpp"

namespace covey {

/// A script's optimiser and schedule, as the safetensors file of --optimizer-file has them. Its
/// metadata has the groups, as JSON. Its arrays are the tables, and the state to start from.
struct OptimizerFile {
  std::string definition;  ///< that JSON
  std::vector<UpdateGroup> groups;
  std::set<std::string> left_out;  ///< the parameters that are in no group on purpose
  bool has_average = false;        ///< in its state
  Index overwrite_every = 0;       ///< as in Averaging

  /// A row for each step or epoch, and a column for each of the script's groups. There are momenta
  /// only if the schedule changes them.
  Array rates, momenta;
  bool is_by_step = false;

  /// All but the state. Collective.
  static std::shared_ptr<const OptimizerFile> read(const Group& group, const std::string& path);

  Index rows() const { return static_cast<Index>(rates.dims[0]); }
  Index columns() const { return static_cast<Index>(rates.dims[1]); }
  Index row_of(Index step, Index epoch) const {
    return std::min(is_by_step ? step : epoch, rows() - 1);
  }
  double rate(Index row, Index column) const;
  double momentum(Index row, const UpdateGroup& group) const;

  /// Refuses a model with a trained parameter that it does not know, or a run that outlasts it.
  void require_fit(const ParameterLayout& layout, Index epochs, Index steps_per_epoch) const;
  /// Of all that has shaped a run that has come this far: the groups, and the rows it has used.
  std::string digest(const Progress& progress) const;
};

}  // namespace covey
