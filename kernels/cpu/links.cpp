#include "kernels/cpu/links.hpp"

namespace covey::cpu {

Links::Links(const std::vector<std::vector<Link>>& by_place) {
  for (const std::vector<Link>& some : by_place) {
    links_.insert(links_.end(), some.begin(), some.end());
    starts_.push_back(std::ssize(links_));
  }
}

Links Links::of_input_columns(const op::Sliding& s) {
  const Index channels = s.in.channels;
  std::vector<std::vector<Link>> all(s.in.width);
  for (Index out = 0; out < s.out.width; ++out) {
    for (Index tap = 0; tap < s.window.kernel.width; ++tap) {
      const Index in = s.window.column(out, tap);
      if (in >= 0 && in < s.in.width) all[in].push_back({out * channels, tap * channels});
    }
  }
  return Links(all);
}

Links Links::of_lines(const op::Sliding& s, Towards towards) {
  const bool is_forward = towards == Towards::output;
  const Extent kernel = s.window.kernel;
  const ImageShape &from = is_forward ? s.in : s.out, &to = is_forward ? s.out : s.in;
  std::vector<std::vector<Link>> all(to.depth * to.height);
  for (Index out = 0; out < s.out.depth * s.out.height; ++out) {
    for (Index tap = 0; tap < kernel.depth * kernel.height; ++tap) {
      const Index slice = s.window.slice(out / s.out.height, tap / kernel.height);
      const Index row = s.window.row(out % s.out.height, tap % kernel.height);
      if (slice < 0 || slice >= s.in.depth || row < 0 || row >= s.in.height) continue;
      const Index in = slice * s.in.height + row;
      all[is_forward ? out : in].push_back({(is_forward ? in : out) * from.width * from.channels,
                                            tap * kernel.width * from.channels});
    }
  }
  return Links(all);
}

}  // namespace covey::cpu
