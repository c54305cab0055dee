#pragma once

#include "cli/invocation.hpp"

namespace covey {

extern const Command kTrain, kEval, kPredict, kSummary, kBench, kHessian, kDoctor;

}  // namespace covey
