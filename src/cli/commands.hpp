#pragma once

#include "cli/invocation.hpp"

namespace covey {

extern const Command kTrain, kEval, kPredict, kPack, kExport, kCrossval, kSweep, kHessian, kReport,
    kSummary, kProbe, kBench, kDoctor;

}  // namespace covey
