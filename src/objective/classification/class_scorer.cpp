#include <algorithm>
#include <cmath>

#include "objective/classification/class_scorecard.hpp"
#include "objective/classification/classification.hpp"
#include "page/thumbnail.hpp"

namespace covey {
namespace {

/// The plain cross-entropy and the hits.
class ClassScorer final : public Scorer {
 public:
  ClassScorer(const Classes& classes, const Dataset& data) : classes_(classes), data_(data) {}

  void add(Index row, std::span<double> outputs) override {
    log_softmax(outputs);
    const Index label = classes_in(data_.targets)[row];
    const auto likeliest = std::ranges::max_element(outputs);
    const auto prediction = static_cast<std::int32_t>(likeliest - outputs.begin());
    mine_ += Tally::of(kKinds, std::array{-outputs[label], prediction == label ? 1.0 : 0.0});
    guesses_.push_back({prediction, static_cast<float>(std::exp(*likeliest)),
                        static_cast<float>(-outputs[label])});
  }

  Tally total(const Group& group) const override {
    Tally all = mine_;
    all.sum_over(group);
    return all;
  }

  std::unique_ptr<Scorecard> card(const Group& group) const override {
    const std::vector<Guess> all = gathered(group);
    std::unique_ptr<Scorecard> card;
    group.on_chief([&] { card = card_of(all); });
    return card;
  }

 private:
  static constexpr std::array kKinds{kLoss, kAccuracy};

  struct Guess {
    std::int32_t prediction = 0;
    float probability = 0;  ///< of the prediction
    float loss = 0;
  };

  std::vector<Guess> gathered(const Group& group) const {
    const auto* mine = reinterpret_cast<const char*>(guesses_.data());
    const std::string bytes =
        group.gather(std::string(mine, mine + guesses_.size() * sizeof(Guess)));
    std::vector<Guess> all(bytes.size() / sizeof(Guess));
    std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
    return all;
  }

  std::unique_ptr<Scorecard> card_of(const std::vector<Guess>& guesses) const {
    auto card = std::make_unique<ClassScorecard>();
    card->data = data_.name;
    card->classes = classes_.names;
    for (Index sample = 0; const auto& [prediction, probability, loss] : guesses) {
      const Index row = data_.row(sample++);
      const Index label = classes_in(data_.targets)[row];
      ++card->confusion[{label, prediction}];
      if (prediction != label)
        card->mistakes.push_back({row, label, prediction, probability, loss});
    }
    card->keep_worst_mistakes();
    const Field& inputs = data_.inputs;
    for (ClassScorecard::Mistake& mistake : card->mistakes) {
      mistake.png = thumbnail(inputs.row(mistake.index), as_image(inputs.shape), inputs.type);
    }
    return card;
  }

  const Classes& classes_;
  const Dataset& data_;
  Tally mine_;
  std::vector<Guess> guesses_;  ///< for this rank's samples
};

}  // namespace

std::unique_ptr<Scorer> Classification::scorer(const Dataset& data) const {
  return std::make_unique<ClassScorer>(classes_, data);
}

}  // namespace covey
