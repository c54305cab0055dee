#pragma once

#include "cli/invocation.hpp"

namespace covey {

extern const Command kTrain, kEval, kPredict, kPack, kCrossval, kSweep, kHessian, kSummary, kBench,
    kDoctor;

}  // namespace covey
