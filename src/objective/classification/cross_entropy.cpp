#include "graph/emitter.hpp"
#include "objective/classification/classification.hpp"

namespace covey {
namespace {

constexpr std::array kScoresOfKernel{kLoss, kAccuracy};

class CrossEntropy final : public Loss {
 public:
  explicit CrossEntropy(double smoothing) : smoothing_(smoothing) {}

  Tensor gradient(const Emitter& emitter, const Batch& batch, const Tensor& y) const override {
    const Tensor dy = emitter.like(y);
    const Tensor scores = batch.scores.slice({0, batch.samples * std::ssize(kScoresOfKernel)});
    emitter.emit(op::CrossEntropy{batch.samples, smoothing_, y, batch.targets, batch.draws,
                                  batch.state, scores, dy});
    return dy;
  }

  Tensor curvature(const Emitter& emitter, const Batch& batch, const Tensor& y,
                   const Tensor& ty) const override {
    return emitter.emit(op::CrossEntropyTangent{batch.samples, y, ty, emitter.like(y)});
  }

 private:
  double smoothing_;
};

}  // namespace

std::unique_ptr<Loss> Classification::loss(double label_smoothing) const {
  return std::make_unique<CrossEntropy>(label_smoothing);
}

std::span<const ScoreKind> Classification::training_scores() const { return kScoresOfKernel; }

}  // namespace covey
