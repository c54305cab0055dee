#pragma once

#include <span>
#include <vector>

#include "kernels/ops.hpp"

namespace covey::cpu {

/// Which taps of a filter join which places of two samples, along some of their axes. Taps that
/// would read padding are left out.
class Links {
 public:
  /// Both are offsets in floats: into the sample that is read, and into weights that have a row of
  /// channels for each tap.
  struct Link {
    Index source, weight;
  };

  enum class Towards : std::uint8_t { input, output };

  /// Lines are the rows of all slices.
  static Links of_lines(const op::Sliding& s, Towards towards);
  static Links of_input_columns(const op::Sliding& s);

  Index size() const { return std::ssize(starts_) - 1; }
  std::span<const Link> to(Index place) const {
    return {links_.data() + starts_[place], links_.data() + starts_[place + 1]};
  }

 private:
  explicit Links(const std::vector<std::vector<Link>>& by_place);

  std::vector<Index> starts_{0};
  std::vector<Link> links_;
};

}  // namespace covey::cpu
