#pragma once

#include "hdf5/bundle.hpp"
#include "hessian/hessian.hpp"

/// A Hessian job's results as people and scripts read them.
namespace covey {

/// Tables of the eigenvalues and traces, with a warning if some eigenvalue has not converged.
void log_findings(const Bundle& results, Log& log);

HessianOutcome outcome_of(Status status, const Bundle& results, const std::string& path,
                          std::optional<double> seconds_per_product);

}  // namespace covey
