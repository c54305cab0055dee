#pragma once

#include "model/model_file.hpp"

/// Models that bring their own loss, and those that are made from them.
namespace covey {

inline bool has_roles(const ModelFile& model) {
  return model.blueprint && model.blueprint->has_roles();
}

/// What --loss own makes of a model whose file cannot state roles: its outputs are losses, and the
/// inputs that pass through no weights are targets.
ModelFile with_own_loss(ModelFile model);

/// Only the layers that lead to the predictions, as a model without roles. The targets among those
/// become inputs. There must be a prediction.
ModelFile predicting_part(ModelFile model);

}  // namespace covey
