#include "train/divergence.hpp"

namespace covey {
namespace {

constexpr std::string_view kDiverged = "became NaN or infinite";

}  // namespace

void diverged(const std::string& what, Index step) {
  throw AgreedError(
      Status::failure,
      fmt::format("{} {} at step {}. Try a lower --lr, --warmup-steps or "
                  "--clip-norm, in a new --out or with --overwrite, and look for NaN in the data. "
                  "Any earlier checkpoints are sound, and work as --init.",
                  what, kDiverged, step));
}

// An error passes from rank to rank as its text, so that is what tells.
bool is_divergence(const Error& error) {
  return std::string_view(error.what()).find(kDiverged) != std::string_view::npos;
}

}  // namespace covey
