#pragma once

#include <deque>
#include <future>

#include "base/field.hpp"

namespace covey {

/// Fetches the rows of a field that is not in memory, on other threads and before they are needed.
class ReadAhead {
 public:
  explicit ReadAhead(Field source) : source_(std::move(source)) {}

  /// Starts on rows that will be taken after those that are expected already.
  void expect(const std::vector<Index>& rows);
  /// Waits for them, or reads them if they were not expected. They are valid until the next call.
  const Field& take(const std::vector<Index>& rows);

 private:
  struct Batch {
    std::vector<Index> rows;
    std::shared_future<Field> values;
  };

  Field source_;
  std::deque<Batch> coming_;
  Batch taken_;
};

}  // namespace covey
