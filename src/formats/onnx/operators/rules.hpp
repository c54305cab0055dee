#pragma once

#include "formats/onnx/site.hpp"

/// The rules of ONNX's operators, from a file for each family.
namespace covey::from_onnx {

/// For nodes whose inputs are all constants or weights.
Rules folding_rules();
/// For nodes that get Noise.
Rules noise_rules();

// For any other node.
Rules arithmetic_rules();
Rules dropout_rules();
Rules filter_rules();
Rules norm_rules();
Rules part_rules();
Rules pool_rules();
Rules resampling_rules();
Rules view_rules();

/// `padding` for a convolution or a pool over `image`, whose windows have this reach. If the image
/// comes from a `pad` layer that `may_absorb` accepts, that is bypassed, and its padding added.
ImportedLayer::Value window_padding(Site& site, Placed& image, const Dims& reach,
                                    const std::function<bool(int)>& may_absorb);
/// An attribute with a number of at least 1 for each spatial axis of an image.
Dims window_lengths(const Site& site, const std::string& name, const Placed& image);
/// The node's first input, with axis 1 as its channels and 1 to 3 spatial axes.
Placed window_input(Site& site);

/// x as an image whose channels are none of these axes. Refuses if they leave none.
Placed as_image_along(Layers& layers, const Activation& x, const Dims& axes);

}  // namespace covey::from_onnx
