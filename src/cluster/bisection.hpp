#pragma once

#include <memory>
#include <vector>

#include "cluster/group.hpp"

namespace covey {

/// A large collective that is under way. To scatter, the ranks split into halves again and again,
/// and each rank hands the other half its values for that half's pieces. To gather, they go back
/// the same way. So a rank sends about as much as its array holds, on any number of ranks and with
/// any MPI. Open MPI's own nonblocking sums send that much for each level of a tree.
class Bisection {
 public:
  struct Array {
    std::byte* values;
    Index size;
    Type type;
  };

  /// `tag` tells its messages from those of all others that are under way in the group.
  Bisection(Group group, Collective what, const Array& array, int tag);

  /// Goes as far as it can without waiting, and tells whether that is the end.
  bool advance();

 private:
  struct Round {
    Range sent, received;
    std::vector<int> to, from;
    bool adds = false;
  };

  void begin(const Round& round);
  void add_inbox(const Round& round) const;
  std::byte* at(Index index) const { return array_.values + index * size_of(array_.type); }

  Group group_;
  Array array_;
  int tag_;
  std::vector<Round> rounds_;
  std::size_t begun_ = 0;
  std::vector<Request> messages_;
  std::unique_ptr<std::byte[]> inbox_;
};

}  // namespace covey
