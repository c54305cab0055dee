#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace covey {

/// Whether a path has a placeholder such as {id}, and is not the name of a file.
bool is_pattern(const std::string& path);

/// A path with {id}, {class}, {channel}, {split} or {group} in place of parts of its names. A `*`
/// stands for any other part, and `.*` at the end for the ending of any image file.
class Pattern {
 public:
  /// By the names of the placeholders.
  using Values = std::map<std::string, std::string>;
  struct Match {
    std::string name;  ///< of a file, within the root
    Values values;
  };

  /// A folder stands for its image files. Refuses a pattern that makes no sense.
  explicit Pattern(const std::string& text);

  const std::string& text() const { return text_; }
  /// The folder that all its files lie in. It may be empty.
  const std::string& root() const { return root_; }
  bool has(const std::string& placeholder) const;

  /// In the order of their names. Refuses a name that fits in several ways, unless it is clear
  /// which is meant.
  std::vector<Match> matches() const;

 private:
  /// A placeholder, or else text that must be there.
  struct Part {
    std::string text;
    bool is_placeholder = false;
  };
  using Parts = std::vector<Part>;

  static void find_ways(std::span<const Part> parts, std::string_view name, const Values& known,
                        std::vector<Values>& ways);
  void search(std::size_t level, const std::string& folder, const Values& known,
              std::vector<Match>& found) const;

  std::string text_, root_;
  std::vector<Parts> levels_;  ///< one for each name in the path
  bool takes_any_ending_ = false;
};

}  // namespace covey
