#pragma once

#include "inference/trained_model.hpp"
#include "run/conversation.hpp"

/// Scores that a script computes from a model's outputs.
namespace covey {

/// As `try_to_score`, but it also writes what the script wishes to have of the samples, and
/// describes them to it under the `name`. Collective.
std::optional<Evaluation> score_for(Question& question, const std::string& name,
                                    Evaluator& evaluator, const ModelFile& model,
                                    const std::function<bool()>& interrupted);

/// Adds those that the answer has for the samples of this name.
void add_script_scores(const Json& answer, const std::string& name, Scores& scores,
                       const ScoreKind& monitored = kLoss);

/// As `evaluate`, with the scores of the script whose folder this is. Nothing if it has failed.
std::optional<JointAssessment> evaluate_with_script(const Device& device,
                                                    const Inference& inference,
                                                    const std::string& script, Log& log);

}  // namespace covey
