#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/json.hpp"
#include "cluster/group.hpp"

namespace covey {

/// With the script that started the program, which may be on another node. It has a folder, whose
/// wishes.json says at which moments it is to be asked, and what it is to be given.
class Conversation {
 public:
  /// Without a `folder` there is no script, and nothing is wanted. Collective.
  Conversation(const Group& group, std::string folder);

  const Group& group() const { return group_; }
  const std::string& folder() const { return folder_; }
  bool wants(const std::string& what) const { return wishes_.contains(what); }

 private:
  const Group& group_;
  std::string folder_;
  std::set<std::string> wishes_;
};

/// A new folder within the script's, which a line on standard error names once it is filled.
class Question {
 public:
  /// Collective.
  Question(const Conversation& conversation, const std::string& moment);

  /// If not, it has no folder, and its answer is empty.
  bool is_wanted() const { return !folder_.empty(); }
  bool wants(const std::string& what) const { return is_wanted() && conversation_.wants(what); }
  const Group& group() const { return conversation_.group(); }

  /// Of a file that goes with it. Any rank may write one.
  std::string path_of(const std::string& file) const { return folder_ + '/' + file; }
  /// Only what the chief adds is asked.
  void add(const std::string& key, const Json& value) {
    text_ = text_.with(Json::object({{key, value}}));
  }

  /// Waits for the answer. Gives nothing if the job must stop instead: the script has failed or
  /// died, or it has kept a request to stop waiting too long. Collective.
  std::optional<Json> ask() const;

 private:
  std::string await_answer() const;

  const Conversation& conversation_;
  std::string folder_;
  Json text_;
};

}  // namespace covey
