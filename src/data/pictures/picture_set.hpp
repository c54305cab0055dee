#pragma once

#include <functional>
#include <map>
#include <optional>

#include "cluster/group.hpp"
#include "data/image_form.hpp"

namespace covey {

/// Hears, on the chief, how a long job goes. If it throws, the job ends.
struct ReadingListener {
  std::function<void(std::string_view activity, Index done, Index total)> progress;
  std::function<void(std::string_view)> warn;
};

/// Image files that the ranks of a group read together, for the chief. Calls are collective unless
/// they say otherwise, and nothing depends on how many ranks there are.
class PictureSet {
 public:
  /// Reads the headers of the chief's `paths`.
  PictureSet(Group group, std::vector<std::string> paths, bool skip_bad, ReadingListener listener);

  /// With what is not given, as they all are: of their one size, grey if all are grey, and of 16
  /// bits if all have 16.
  ImageForm form(std::optional<Extent> size, std::optional<Index> channels) const;

  /// Gives `take`, on the chief, each readable file's index and pixels, in order. Then it refuses
  /// all the others by name, unless they are to be skipped.
  void decode(const ImageForm& form,
              const std::function<void(Index, std::span<const std::byte>)>& take);

  /// Names a file of 8 bits and one of 16, if there are both. This and the next two are for the
  /// chief alone.
  std::optional<std::string> mixed_depths() const;
  /// As far as is known yet.
  bool is_readable(Index file) const { return !problems_.contains(file); }
  Index readable_count() const { return std::ssize(paths_) - std::ssize(problems_); }

 private:
  struct Header {
    Extent extent;
    Index channels = 1;
    Type type = Type::u8;
  };
  using Work = std::function<std::string(const std::string& path)>;
  using Take = std::function<void(Index file, std::string_view result)>;

  void share_out(std::string_view activity, std::size_t result_bytes, const Work& work,
                 const Take& take);
  Extent common_extent() const;
  void check_readable() const;

  Group group_;
  std::vector<std::string> paths_;
  bool skip_bad_;
  ReadingListener listener_;
  std::map<Index, Header> headers_;        ///< on the chief
  std::map<Index, std::string> problems_;  ///< likewise
};

}  // namespace covey
