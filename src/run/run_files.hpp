#pragma once

#include <string>
#include <vector>

/// The names in a run folder, each with the slash that joins it to the folder's path.
namespace covey::run_file {

inline constexpr const char* kSettings = "/run.toml";
inline constexpr const char* kMetrics = "/metrics.jsonl";
inline constexpr const char* kModel = "/model.h5";
inline constexpr const char* kBest = "/best.h5";
inline constexpr const char* kCheckpoints = "/checkpoints";
inline constexpr const char* kReport = "/report.html";
inline constexpr const char* kJournal = "/report.journal.jsonl";
inline constexpr const char* kScorecard = "/report.scores.json";
/// In a folder from a model hub.
inline constexpr const char* kPublishedWeights = "/model.safetensors";

/// The paths of Covey's event files for TensorBoard in a folder, the oldest first.
std::vector<std::string> tensorboard_files_in(const std::string& folder);
/// The name for a new one.
std::string next_tensorboard_file(const std::string& folder);

}  // namespace covey::run_file
