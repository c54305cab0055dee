"""Draws a graph from all operations, as a model in TOML and as the same function in PyTorch."""

import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUT = (3, 4, 2)
MOST_VALUES = 60
EPSILON = 0.01  # of the norms, since a drawn value may be all but constant


@dataclass(frozen=True)
class Value:
    """In PyTorch it has these sides, after those of the batch unless it is shared."""

    name: str
    shape: tuple[int, ...]
    is_shared: bool

    def axis(self, axis: int) -> int:
        return axis % len(self.shape) - len(self.shape)


class DrawnGraph(nn.Module):
    def __init__(self, seed: int, batch: int) -> None:
        super().__init__()
        self.draw, self.batch = random.Random(seed), batch
        self.lines: list[str] = []
        self.steps: list[tuple[str, list[str], Callable[..., Tensor]]] = []
        self.values = [Value("input", INPUT, False)]
        self.known = {"input": torch.zeros(1, *INPUT)}
        self.unread: set[str] = set()

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.of_batch(part.movedim(1, -1)) for part in x.split(self.batch)])

    def of_batch(self, x: Tensor) -> Tensor:
        known = {"input": x}
        for name, inputs, function in self.steps:
            known[name] = function(self, *(known[i] for i in inputs)).to(x.dtype)
        return known[name]

    def text(self) -> str:
        return "layers = [\n{}]\n[input]\nshape = {}".format("".join(self.lines), list(INPUT))

    def next_name(self) -> str:
        return f"n{len(self.steps)}"

    def add(
        self,
        kind: str,
        inputs: list[Value],
        function: Callable[..., Tensor],
        is_shared: bool | None = None,
        **keys: Any,
    ) -> Value:
        """`function` gets the module, and then the inputs."""
        name, names = self.next_name(), [value.name for value in inputs]
        keys |= {"type": kind, "name": name} | ({"from": names} if names else {})
        self.lines.append(f"  {toml(keys)},\n")
        self.steps.append((name, names, function))
        self.known[name] = function(self, *(self.known[i] for i in names)).float().detach()
        if is_shared is None:
            is_shared = all(value.is_shared for value in inputs)
        self.unread = self.unread - set(names) | {name}
        return Value(name, tuple(self.known[name].shape[0 if is_shared else 1 :]), is_shared)

    def keep(self, value: Value) -> None:
        """For later operations to read. It is bent first, so that it curves and stays small."""
        self.values.append(self.apply(value, "tanh"))

    def apply(self, x: Value, name: str) -> Value:
        function = getattr(torch, name, None) or getattr(functional, name)
        return self.add("activation", [x], lambda _, t: function(t), activation=name)

    def some(self, least_rank: int = 0, is_shared: bool | None = None) -> Value:
        fitting = [
            value
            for value in self.values
            if len(value.shape) >= least_rank
            and is_shared in (None, value.is_shared)
            and math.prod(value.shape) <= MOST_VALUES
        ]
        return self.draw.choice(fitting[-4:])

    def parameter(self, *shape: int) -> Value:
        name = self.next_name()
        self.add_module(name, nn.ParameterDict({"weight": torch.zeros(shape)}))
        return self.add("parameter", [], lambda n: getattr(n, name).weight, True, shape=shape)

    def constant(self, values: Any) -> Value:
        tensor = torch.tensor(values, dtype=torch.float64)
        return self.add("constant", [], lambda _: tensor, True, values=values)

    def partner(self, x: Value) -> Value:
        """One that broadcasts against x: an earlier value, or else a new parameter."""
        fitting = [
            value
            for value in self.values
            if value != x
            and len(value.shape) <= len(x.shape)
            and (value.is_shared or len(value.shape) > 1 or len(x.shape) == len(value.shape))
            and all(a in (1, b) for a, b in zip(value.shape[::-1], x.shape[::-1], strict=False))
        ]
        if fitting and self.draw.random() < 0.6:
            return self.draw.choice(fitting)
        sides = x.shape[self.draw.randrange(len(x.shape) + 1) :]
        self.values.append(self.parameter(*(self.draw.choice([1, side]) for side in sides)))
        return self.values[-1]

    def combine(self, kind: str, operands: list[Value], function: Callable[..., Tensor]) -> Value:
        rank = max(len(value.shape) for value in operands)

        def aligned(_: Any, *tensors: Tensor) -> Tensor:
            wider = [
                t if v.is_shared else t[(slice(None), *[None] * (rank - len(v.shape)))]
                for v, t in zip(operands, tensors, strict=True)
            ]
            return function(*wider)

        return self.add(kind, operands, aligned)

    def positive(self, x: Value) -> Value:
        return self.apply(x, "exp")

    def reshaped(self, x: Value, *shape: int) -> Value:
        front = 0 if x.is_shared else 1
        return self.add(
            "rearrange", [x], lambda _, t: t.reshape((*t.shape[:front], *shape)), shape=shape
        )

    def finish(self) -> None:
        """Every value that nothing reads has a share in three logits."""
        shares = []
        for value in [v for v in self.values if v.name in self.unread]:
            flat = self.reshaped(value, 1, math.prod(value.shape))
            weights = [round(self.draw.uniform(-1, 1), 2) for _ in range(flat.shape[1] * 3)]
            matrix = self.reshaped(self.constant(weights), flat.shape[1], 3)
            shares.append(self.reshaped(self.combine("matmul", [flat, matrix], torch.matmul), 3))
        self.add("add", shares, lambda _, *tensors: sum(tensors))


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


Rule = Callable[[DrawnGraph], Value]


def binary(kind: str, function: Callable[..., Tensor]) -> Rule:
    def rule(g: DrawnGraph) -> Value:
        x = g.some()
        a, b = g.draw.sample([x, g.partner(x)], 2)
        a = g.positive(a) if kind == "power" else a
        b = g.positive(b) if kind == "divide" else b
        return g.combine(kind, [a, b], function)

    return rule


def unary(name: str) -> Rule:
    needs_positive = name in ("log", "sqrt", "reciprocal")
    return lambda g: g.apply(g.positive(g.some()) if needs_positive else g.some(), name)


def reduction(kind: str, function: Callable[..., Tensor]) -> Rule:
    def rule(g: DrawnGraph) -> Value:
        x, keeps = g.some(1), g.draw.random() < 0.5
        axes = g.draw.sample(range(len(x.shape)), g.draw.randint(1, len(x.shape)))
        dims = [x.axis(axis) for axis in axes]
        return g.add(kind, [x], lambda _, t: function(t, dims, keeps), axes=axes, keep_axes=keeps)

    return rule


def normalised(kind: str) -> Rule:
    def rule(g: DrawnGraph) -> Value:
        x = g.some(1)
        axis = g.draw.randrange(-len(x.shape), len(x.shape))
        return g.add(kind, [x], lambda _, t: getattr(torch, kind)(t, x.axis(axis)), axis=axis)

    return rule


def cubed(g: DrawnGraph) -> Value:
    return g.combine("power", [g.some(), g.constant(3)], torch.pow)


def chosen(g: DrawnGraph) -> Value:
    x = g.some()
    condition = g.combine("less", [x, g.constant(0.1)], torch.less)
    return g.combine("where", [condition, g.partner(x), x], lambda c, a, b: a.where(c > 0, b))


def by_mode(g: DrawnGraph) -> Value:
    mode = g.add("in_training", [], lambda n: torch.tensor(float(n.training)), True)
    x = g.some()
    return g.combine("where", [mode, g.apply(x, "sin"), x], lambda c, a, b: a.where(c > 0, b))


def stopped(g: DrawnGraph) -> Value:
    x = g.some()
    return g.combine(
        "multiply", [g.add("stop_gradient", [x], lambda _, t: t.detach()), x], torch.mul
    )


def stopped_first_use(g: DrawnGraph) -> Value:
    """A parameter's first reader gives it no gradient."""
    p = g.parameter(INPUT[-1])
    still = g.add("stop_gradient", [p], lambda _, t: t.detach())
    return g.combine("add", [g.combine("multiply", [g.values[0], still], torch.mul), p], torch.add)


def product(g: DrawnGraph) -> Value:
    x = g.some(2)
    front = [g.draw.choice([1, side]) for side in x.shape[:-2]][g.draw.randrange(2) :]
    if g.draw.random() < 0.5:
        return g.combine("matmul", [x, g.parameter(*front, x.shape[-1], 2)], torch.matmul)
    return g.combine("matmul", [g.parameter(*front, 2, x.shape[-2]), x], torch.matmul)


def transposed(g: DrawnGraph, x: Value | None = None, axes: list[int] | None = None) -> Value:
    x = x or g.some(2)
    axes = axes or g.draw.sample(range(len(x.shape)), len(x.shape))
    order = axes if x.is_shared else [0, *(axis + 1 for axis in axes)]
    return g.add("transpose", [x], lambda _, t: t.permute(order), axes=axes)


def attended(g: DrawnGraph) -> Value:
    x = g.some(2)
    rank = len(x.shape)
    turned = transposed(g, x, [*range(rank - 2), rank - 1, rank - 2])
    return g.combine("matmul", [x, turned], torch.matmul)


def repeated(g: DrawnGraph) -> Value:
    x = g.some()
    shape = [2, *x.shape][-4:]
    front = 0 if x.is_shared else 1
    return g.add(
        "broadcast",
        [x],
        lambda _, t: torch.stack([t, t], front) if len(shape) > len(x.shape) else t,
        shape=shape,
    )


def sliced(g: DrawnGraph) -> Value:
    x = g.some(1)
    axis, step = g.draw.randrange(len(x.shape)), g.draw.choice([1, 2, -1])
    first = g.draw.randrange(x.shape[axis]) - step
    places = torch.tensor([first + i * step for i in range(3)])
    inside = (places >= 0) & (places < x.shape[axis])

    def function(_: Any, t: Tensor) -> Tensor:
        taken = t.movedim(x.axis(axis), -1)[..., places * inside] * inside
        return taken.movedim(-1, x.axis(axis))

    return g.add("slice", [x], function, axis=axis, first=first, count=3, step=step)


def joined(g: DrawnGraph) -> Value:
    x = g.some(1)
    axis = g.draw.randrange(len(x.shape))
    token = g.parameter(*x.shape[:axis], 1, *x.shape[axis + 1 :])

    def function(_: Any, a: Tensor, b: Tensor) -> Tensor:
        return torch.cat([a if x.is_shared else a.expand(len(b), *a.shape), b], x.axis(axis))

    return g.add("concat", [token, x], function, axis=axis)


def taken(g: DrawnGraph) -> Value:
    x = g.some(1)
    axis = g.draw.randrange(len(x.shape))
    places = g.constant([g.draw.randrange(-x.shape[axis], x.shape[axis]) for _ in range(3)])

    def function(_: Any, t: Tensor, i: Tensor) -> Tensor:
        return t.index_select(x.axis(axis), i.long() % x.shape[axis])

    return g.add("gather", [x, places], function, axis=axis)


def indices(g: DrawnGraph) -> Value:
    """From -2 to 1, for each row of the input."""
    rows = g.add("mean", [g.values[0]], lambda _, t: t.mean((2, 3)), axes=[1, 2])
    spread = g.add("scale", [g.apply(rows, "sin")], lambda _, t: t * 1.9, factor=1.9)
    return g.apply(spread, "floor")


def embedded(g: DrawnGraph) -> Value:
    return g.add("gather", [g.parameter(4, 2), indices(g)], lambda _, t, i: t[i.long()])


def picked(g: DrawnGraph) -> Value:
    def function(_: Any, t: Tensor, i: Tensor) -> Tensor:
        return torch.stack([one[:, places.long()] for one, places in zip(t, i, strict=True)])

    return g.add("gather", [g.values[1], indices(g)], function, axis=1)


def convolved(g: DrawnGraph, x: Value, weight: Value) -> Value:
    def function(_: Any, t: Tensor, w: Tensor) -> Tensor:
        return functional.conv2d(t.movedim(-1, 1), w.movedim(-1, 1), padding=(0, 1)).movedim(1, -1)

    keys = {"filters": 2, "kernel": [1, 3], "padding": [0, 1], "bias": False}
    return g.add("conv", [x, weight], function, None, **keys)


def with_computed_weights(g: DrawnGraph) -> Value:
    """Which two layers share."""
    weight = g.apply(g.parameter(2, 1, 3, 2), "sin")
    return convolved(g, g.apply(convolved(g, g.values[0], weight), "gelu"), weight)


def tied(g: DrawnGraph) -> Value:
    name = g.next_name()
    g.add_module(name, nn.Conv2d(2, 2, 1))

    def function(n: Any, t: Tensor) -> Tensor:
        layer: Callable[[Tensor], Tensor] = getattr(n, name)
        return layer(t.movedim(-1, 1)).movedim(1, -1)

    same = {role: {"name": f"{name}.{role}", "tied": True} for role in ("weight", "bias")}
    once = g.apply(g.add("conv", [g.values[0]], function, filters=2, kernel=1), "silu")
    return g.add("conv", [once], function, filters=2, kernel=1, parameters=same)


def over_the_batch(kind: str, function: Callable[..., Tensor]) -> Rule:
    return lambda g: g.add(kind, [g.some(is_shared=False)], lambda _, t: function(t, 0), True)


def contrasted(g: DrawnGraph) -> Value:
    """Each sample attends to all the others of its batch."""
    x = g.some(is_shared=False)
    flat = g.reshaped(x, math.prod(x.shape))
    everyone = g.add("batch_gather", [flat], lambda _, t: t, True)
    columns = transposed(g, everyone, [1, 0])
    likeness = g.combine("matmul", [g.reshaped(flat, 1, -1), columns], torch.matmul)
    place = g.add("batch_index", [x], lambda _, t: torch.arange(len(t)), False)
    is_self = g.combine(
        "equal", [place, g.add("batch_gather", [place], lambda _, t: t, True)], torch.eq
    )
    masked = g.combine(
        "where", [is_self, g.constant(-30), likeness], lambda c, a, b: a.where(c > 0, b)
    )
    shares = g.add("softmax", [masked], lambda _, t: t.softmax(-1))
    return g.combine("matmul", [shares, everyone], torch.matmul)


def on_images(kind: str, make: Callable[[], Any], **keys: Any) -> Rule:
    """A layer that PyTorch has as a module or a function, which takes the channels first."""

    def rule(g: DrawnGraph) -> Value:
        images = [v for v in g.values if v.shape == INPUT and not v.is_shared]
        name, layer = g.next_name(), make()
        if isinstance(layer, nn.Module):
            g.add_module(name, layer)

        def function(n: Any, t: Tensor) -> Tensor:
            y: Tensor = getattr(n, name, layer)(t.movedim(-1, 1))
            return y.movedim(1, -1)

        with torch.no_grad():
            value = g.add(kind, [g.draw.choice(images[1:])], function, **keys)
        getattr(layer, "reset_running_stats", lambda: None)()
        return value

    return rule


def fixed(kind: str, function: Callable[[Tensor], Tensor], **keys: Any) -> Rule:
    return on_images(kind, lambda: function, **keys)


def across_channels(t: Tensor) -> Tensor:
    return functional.layer_norm(t.movedim(1, -1), INPUT[-1:], eps=EPSILON).movedim(-1, 1)


LAYERS: list[Rule] = [
    on_images(
        "conv",
        lambda: nn.Conv2d(2, 4, 2, 2, 1, groups=2),
        filters=4,
        kernel=2,
        stride=2,
        padding=1,
        groups=2,
    ),
    on_images(
        "conv_transpose",
        lambda: nn.ConvTranspose2d(2, 1, 3, 2, 1),
        filters=1,
        kernel=3,
        stride=2,
        padding=1,
    ),
    on_images("batch_norm", lambda: nn.BatchNorm2d(2, EPSILON), epsilon=EPSILON),
    on_images("group_norm", lambda: nn.GroupNorm(1, 2, EPSILON), groups=1, epsilon=EPSILON),
    on_images("instance_norm", lambda: nn.InstanceNorm2d(2, EPSILON, affine=True), epsilon=EPSILON),
    fixed("layer_norm", across_channels, affine=False, epsilon=EPSILON),
    fixed("max_pool", nn.MaxPool2d(2, ceil_mode=True), kernel=2, round_up=True),
    fixed("avg_pool", nn.AvgPool2d(3, 2, 1), kernel=3, stride=2, padding=1),
    fixed("global_avg_pool", lambda t: t.mean((2, 3))),
    fixed("global_max_pool", lambda t: t.amax((2, 3))),
    fixed("global_sum_pool", lambda t: t.sum((2, 3))),
    fixed("flatten", nn.Flatten()),
    fixed("upsample", nn.Upsample(scale_factor=(1, 2)), scale=[1, 2]),
    fixed("resize", nn.Upsample((5, 3), mode="bilinear"), size=[5, 3], mode="linear"),
    fixed("pad", nn.ReflectionPad2d((1, 1, 0, 0)), padding=[0, 1], mode="reflect"),
    fixed("crop", lambda t: t[..., 1:, 1:-1], cropping=[[1, 0], 1]),
]
RULES: list[Rule] = [
    *LAYERS,
    binary("add", torch.add),
    binary("subtract", torch.sub),
    binary("multiply", torch.mul),
    binary("divide", torch.div),
    binary("power", torch.pow),
    binary("maximum", lambda a, b: b.where(a < b, a)),
    binary("minimum", lambda a, b: b.where(b < a, a)),
    *map(unary, ["exp", "log", "sqrt", "reciprocal", "abs", "sin", "cos", "round"]),
    reduction("sum", torch.sum),
    reduction("mean", torch.mean),
    reduction("max", torch.amax),
    reduction("min", torch.amin),
    normalised("softmax"),
    normalised("log_softmax"),
    over_the_batch("batch_sum", torch.sum),
    over_the_batch("batch_mean", torch.mean),
    *[cubed, chosen, by_mode, stopped, stopped_first_use, product, transposed, attended, repeated],
    *[sliced, joined, taken, embedded, picked, with_computed_weights, tied, contrasted],
]
EACH = 10
SEEDS_FOR_ALL = math.ceil(len(RULES) / EACH)


def drawn(seed: int, batch: int) -> DrawnGraph:
    """Each SEEDS_FOR_ALL seeds in a row use every rule."""
    graph = DrawnGraph(seed, batch)
    graph.keep(graph.combine("multiply", [graph.values[0], graph.parameter(4, 2)], torch.mul))
    order = random.Random(seed // SEEDS_FOR_ALL).sample(RULES, len(RULES))
    for rule in order[seed % SEEDS_FOR_ALL :: SEEDS_FOR_ALL]:
        graph.keep(rule(graph))
    graph.keep(graph.combine("add", [graph.values[0], graph.values[1]], torch.add))
    graph.keep(graph.apply(graph.values[1], "sin"))
    graph.finish()
    return graph
