// The dense matrix: each row is the product with a unit vector. Only the chief keeps them.
#include <algorithm>

#include "hessian/study.hpp"

namespace covey {
namespace {

class Full final : public Study {
 public:
  explicit Full(const Subject& subject) : group_(subject.group), size_(subject.hessian.size()) {
    group_.on_chief([&] { values_.reserve(size_ * size_); });
  }

  bool finished() const override { return rows_ == size_; }

  ProgressLine progress() const override {
    return {"matrix", static_cast<double>(rows_) / static_cast<double>(size_),
            fmt::format("{} of {} rows", rows_, size_)};
  }

  void ask(std::span<double> vector) const override {
    std::ranges::fill(vector, 0);
    vector[rows_] = 1;
  }

  void take(std::span<const double> /*vector*/, std::span<const double> product) override {
    if (group_.is_chief()) values_.insert(values_.end(), product.begin(), product.end());
    ++rows_;
  }

  void save(Bundle& state) const override { state.arrays["rows"] = {{rows_, size_}, values_}; }

  void load(const Bundle& state) override {
    if (const auto saved = state.arrays.find("rows"); saved != state.arrays.end()) {
      values_.assign(saved->second.values.begin(), saved->second.values.end());
    }
    rows_ = group_.broadcast_value(values_.size() / size_);
  }

  void conclude(Bundle& results) override {
    // The two halves differ by rounding, and solvers expect exact symmetry.
    for (std::size_t row = 0; row < values_.size() / size_; ++row) {
      for (std::size_t column = 0; column < row; ++column) {
        float& below = values_[row * size_ + column];
        float& above = values_[column * size_ + row];
        below = above = (below + above) / 2;
      }
    }
    results.arrays["hessian"] = {{size_, size_}, std::move(values_)};
  }

 private:
  const Group& group_;
  std::size_t size_;
  std::size_t rows_ = 0;
  std::vector<float> values_;
};

}  // namespace

std::unique_ptr<Study> study_full(const Subject& subject) {
  return std::make_unique<Full>(subject);
}

}  // namespace covey
