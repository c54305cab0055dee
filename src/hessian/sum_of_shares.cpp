#include "hessian/sum_of_shares.hpp"

#include <algorithm>
#include <bit>

#include "kernels/reference/reference.hpp"
#include "runtime/ordered_sum.hpp"

namespace covey {

SumOfShares::SumOfShares(const Group& group, const std::optional<Parts>& parts, Index size)
    : host_{group, make_reference_backend()}, total_(host_.backend->allocate(size, Type::f64)) {
  host_.sums = make_mpi_sums(*host_.backend, group);
  over_ranks_ =
      parts ? ordered_sum(host_, *parts, total_.tensor()) : host_.sums->sum(total_.tensor());
}

void SumOfShares::add_last_two() {
  std::vector<double>& sum = branches_.end()[-2];
  std::ranges::transform(sum, branches_.back(), sum.begin(), std::plus());
  branches_.pop_back();
}

void SumOfShares::add(std::vector<double> share) {
  branches_.push_back(std::move(share));
  for (int due = std::countr_one(shares_++); due > 0; --due) add_last_two();
}

std::span<const double> SumOfShares::finish() {
  const std::span total(total_.tensor().data<double>(), total_.tensor().size);
  while (branches_.size() > 1) add_last_two();
  std::ranges::fill(total, 0);
  if (!branches_.empty()) std::ranges::copy(branches_.front(), total.begin());
  branches_.clear();
  shares_ = 0;
  over_ranks_();
  return total;
}

}  // namespace covey
