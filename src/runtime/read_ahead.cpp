#include "runtime/read_ahead.hpp"

#include <algorithm>

namespace covey {

void ReadAhead::expect(const std::vector<Index>& rows) {
  const auto read = [source = source_, rows] { return source.rows(rows); };
  coming_.push_back({rows, std::async(std::launch::async, read).share()});
}

const Field& ReadAhead::take(const std::vector<Index>& rows) {
  coming_.erase(coming_.begin(), std::ranges::find(coming_, rows, &Batch::rows));
  if (coming_.empty()) expect(rows);
  taken_ = std::move(coming_.front());
  coming_.pop_front();
  return taken_.values.get();
}

}  // namespace covey
