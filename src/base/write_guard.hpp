#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/options.hpp"

namespace covey {

/// Decides whether a command may write a file. It never may if the file is one of its inputs, under
/// whatever name. It may replace what Covey itself wrote there, and anything else only with
/// --overwrite. A command claims all its outputs before it starts on its work.
class WriteGuard {
 public:
  /// Whether the command makes the folders above a file, or needs them to be there.
  enum class Folders : bool { found, made };

  WriteGuard() = default;
  explicit WriteGuard(bool overwrite) : overwrite_(overwrite) {}

  /// A file that the command reads, or a folder of its data. Whatever lies in such a folder, or is
  /// linked from it, is an input, but for Covey's own outputs.
  void add_input(const std::string& path);
  void add_inputs(const std::vector<std::string>& paths);
  /// A file or a folder that an input was made from, at this time. What was there by then is the
  /// user's, even if Covey wrote it.
  void add_origin(const std::string& path, std::filesystem::file_time_type time) {
    origins_.emplace_back(path, time);
  }
  /// Keeps --overwrite out of its advice, where that option would cost more than the file.
  void forbid_overwriting() { way_on_ = "move it away"; }

  /// Refuses a path that may not or cannot be written, or that was claimed before. `is_own` says
  /// that a file there is an earlier output of the same kind.
  void claim(const std::string& path, bool is_own, Folders folders = Folders::found);

 private:
  /// Files by their device and inode, each with a name.
  using Files = std::map<std::pair<std::uint64_t, std::uint64_t>, std::string>;
  struct Inputs {
    Files named, within_folders;
  };

  bool is_origin(const std::string& path) const;
  void check_replacing(const std::string& path, bool is_own);
  const Inputs& inputs();

  bool overwrite_ = false;
  std::vector<std::string> input_paths_;
  std::vector<std::pair<std::string, std::filesystem::file_time_type>> origins_;
  std::string_view way_on_ = "give --overwrite";
  std::optional<Inputs> inputs_;  ///< looked up only once something is to be replaced
  std::map<std::string, std::string> claimed_;
};

/// --overwrite, for a command that only writes files.
Option overwrite_option(bool& target);

}  // namespace covey
