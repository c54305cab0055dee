#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cluster/group.hpp"
#include "data/arrays/stored_array.hpp"

namespace covey {

/// What was learnt by reading large arrays from end to end, so that the next launch need not. An
/// answer holds for as long as the files of its array keep their sizes and times. The memo is kept
/// in a hidden file, whose loss costs only time.
class ReadingMemo {
 public:
  using Answer = std::vector<double>;

  /// Starts with what was saved in that folder, if anything.
  explicit ReadingMemo(std::string folder) : folder_(std::move(folder)) {}

  /// The answer to a `question` about the array, for which `find_out` is called unless it is known.
  /// Collective.
  Answer recall(const Group& group, const StoredArray& array, const std::string& question,
                const std::function<Answer()>& find_out);

  /// For the chief that holds `folder`. If that is the memo's own, it gets the answers that were
  /// used.
  void save_in(const std::string& folder) const;

 private:
  Answer saved_answer(const std::string& key) const;

  std::string folder_;
  std::map<std::string, Answer> used_;
  bool has_news_ = false;
};

}  // namespace covey
