"""Records what a framework computes, in operations that the program replays.

    from covey import trace as t

    trace = t.Trace()
    x = trace.input("x", (3, 32, 32), "first")  # of the shape (t.BATCH, 3, 32, 32)
    with trace.at("stem", "net.py:12"):
        y = t.activate("relu", t.convolution(x, trace.weight("stem.weight", filters), padding=1))
    trace.output("output", t.reduce_mean(y, (2, 3)))
    trace.save(folder / "model.safetensors")

The functions have NumPy's and PyTorch's meanings. Most are made of the few that src/tracing has.
"""

from covey.trace.chance import bernoulli, dropout, permutation, random, random_like
from covey.trace.images import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    convolution,
    max_pool,
    max_pool_indices,
    max_unpool,
    patches,
    pixel_shuffle,
    pixel_unshuffle,
    transposed_convolution,
)
from covey.trace.indexing import index, one_hot, put_along, sliced, sort, take_along, top_k
from covey.trace.norms import batch_norm, group_norm, layer_norm, standardize, weight_norm
from covey.trace.parts import (
    concat,
    cumsum,
    diagonal,
    eye,
    flip,
    narrow,
    pad,
    pad_along,
    reduce_prod,
    roll,
    split,
    stack,
    take,
    tril,
    triu,
    unstack,
    windows,
)
from covey.trace.pointwise import (
    acos,
    activate,
    asin,
    atan,
    atan2,
    cast,
    ceil,
    clip,
    cosh,
    elu,
    equal,
    exp,
    expm1,
    floor,
    floor_divide,
    gelu_tanh,
    guarded_sqrt,
    is_finite,
    is_inf,
    is_nan,
    log,
    log1p,
    log_gamma,
    log_sigmoid,
    maximum,
    minimum,
    not_equal,
    quotient,
    remainder,
    retyped,
    rsqrt,
    sign,
    sinh,
    sqrt,
    stop_gradient,
    tan,
    trunc,
    where,
    xlogy,
)
from covey.trace.products import attention, einsum, linear, matmul
from covey.trace.reductions import (
    argmax,
    argmin,
    log_softmax,
    logsumexp,
    masked_mean,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_sum,
    softmax,
    variance,
    vector_norm,
)
from covey.trace.resizing import resize, warp
from covey.trace.sides import BATCH, Batched, Shape, Side, Unsupported, broadcast_shapes, size_of
from covey.trace.trace import Channels, Trace
from covey.trace.values import Kind, Operand, Value
from covey.trace.views import (
    along,
    arange,
    broadcast_to,
    expand_dims,
    flatten,
    full,
    move_axis,
    relying_on,
    repeat,
    reshape,
    squeeze,
    swap_axes,
    tile,
    transpose,
)

__all__ = [
    "BATCH", "Batched", "Channels", "Kind", "Operand", "Shape", "Side", "Trace", "Unsupported",
    "Value", "acos", "activate", "adaptive_avg_pool", "adaptive_max_pool", "along", "arange",
    "argmax", "argmin", "asin", "atan", "atan2", "attention", "avg_pool", "batch_norm", "bernoulli",
    "broadcast_shapes", "broadcast_to", "cast", "ceil", "clip", "concat", "convolution", "cosh",
    "cumsum", "diagonal", "dropout", "einsum", "elu", "equal", "exp", "expand_dims", "expm1", "eye",
    "flatten", "flip", "floor", "floor_divide", "full", "gelu_tanh", "group_norm", "guarded_sqrt",
    "index", "is_finite", "is_inf", "is_nan", "layer_norm", "linear", "log", "log1p", "log_gamma",
    "log_sigmoid", "log_softmax", "logsumexp", "masked_mean", "matmul", "max_pool",
    "max_pool_indices", "max_unpool", "maximum", "minimum", "move_axis", "narrow", "not_equal",
    "one_hot", "pad", "pad_along", "patches", "permutation", "pixel_shuffle", "pixel_unshuffle",
    "put_along", "quotient", "random", "random_like", "reduce_max", "reduce_mean", "reduce_min",
    "reduce_prod", "reduce_sum", "relying_on", "remainder", "repeat", "reshape", "resize",
    "retyped", "roll", "rsqrt", "sign", "sinh", "size_of", "sliced", "softmax", "sort", "split",
    "sqrt", "squeeze", "stack", "standardize", "stop_gradient", "swap_axes", "take", "take_along",
    "tan", "tile", "top_k", "transpose", "transposed_convolution", "tril", "triu", "trunc",
    "unstack", "variance", "vector_norm", "warp", "weight_norm", "where", "windows",
    "xlogy",
]  # fmt: skip
