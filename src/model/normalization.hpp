#pragma once

#include "base/toml.hpp"
#include "model/model.hpp"

namespace covey {

/// From `mean` and `std` of a model file's [input] table.
Normalization read_normalization(const Toml& input, Index channels);

/// What the text of a model file asks for. Nothing if it is no model for this many channels.
std::optional<Normalization> normalization_in(const std::string& text, Index channels);

/// Gives the model --mean and --std, each unless it is empty; one number stands for all channels.
/// They go into the text of its file too, since that is what a saved model is built from.
void normalize_with(Model& model, const Normalization& given);

}  // namespace covey
