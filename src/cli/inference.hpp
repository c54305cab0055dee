#pragma once

#include "cli/invocation.hpp"
#include "inference/trained_model.hpp"

namespace covey {

/// The arguments of the commands that run a trained model over data.
struct InferenceArguments : Inference {
  DeviceSettings device;

  Interface interface() {
    return {{{"Data", options_of(*this)}, {"Device", options_of(device)}}, {"data"}, &run};
  }
};

}  // namespace covey
