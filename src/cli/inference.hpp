#pragma once

#include "cli/invocation.hpp"
#include "train/trained_model.hpp"

namespace covey {

/// The arguments of the commands that run a trained model over data.
struct InferenceArguments {
  std::string run;
  DataChoice data;
  Index batch_size = 128;
  DeviceSettings device;

  Interface interface() {
    const Options options{
        option::text({"data", "PATH", "An HDF5 file or a folder of IDX files"}, data.path),
        option::choice("split", "Which part of it (default: test, else val, else root)", data.split,
                       {"train", "val", "test", "root"}),
        pixel_scale_option(data.pixel_scale),
        option::whole({"batch-size", "N", "Samples at a time, on all ranks together"}, batch_size,
                      1),
    };
    return {{{"Data", options}, {"Device", options_of(device)}}, {"data"}, &run};
  }
};

}  // namespace covey
