#include "cluster/sameness.hpp"

#include <sstream>

#include "base/error.hpp"

namespace covey {

void require_same(const Group& group, const std::string& text, std::string_view subject,
                  std::string_view remedy) {
  std::string chiefs = text, chief = host_name();
  group.broadcast(chiefs);
  if (group.max(text == chiefs ? 0 : 1) == 0) return;
  group.broadcast(chief);
  group.agree([&] {
    if (text == chiefs) return;
    std::istringstream ours(text), theirs(chiefs);
    std::string here, there;
    while (here == there && (ours || theirs)) {
      if (!std::getline(ours, here)) here = "nothing more";
      if (!std::getline(theirs, there)) there = "nothing more";
    }
    refuse("{} differs from that of rank 0 on {}; {}\n  here:  {}\n  there: {}", subject, chief,
           remedy, here, there);
  });
}

}  // namespace covey
