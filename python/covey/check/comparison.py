"""Compares Covey's numbers with the framework's, and says where they part.

Rounding moves some networks' gradients by a millionth, and others' by a hundredth. So the
tolerance is measured: the framework computes again with inputs and weights that are shaken in their
last bits, and Covey may be a few times as far from it as it then is from itself.
"""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from covey.arrays import Array
from covey.check.losses import ended
from covey.check.probe import Probe
from covey.check.twin import LayerOutput, Pass, Task, Twin

# What is compared has a kind, and the name of a tensor if there are several.
Key = tuple[str, str]
Quantities = dict[Key, Array]

MODES = ("training", "evaluation")

CLOSE = 1e-4  # a relative distance that needs no measuring
NEGLIGIBLE = 1e-6  # of the largest gradient, which may itself be nothing but rounding
SHAKE = 2e-6
MARGIN = 3
MOST_SHAKES = 3  # each in both directions, so that one of them crosses any kink that is near
MILD_LOGIT = 5  # Keras clips the probabilities of far larger ones


class Comparison:
    def __init__(self, twin: Twin, probe: Probe) -> None:
        self._twin, self._probe = twin, probe
        self._outputs, self._weights = probe.outputs, twin.trained_weights()
        for name, array in probe.under("uneven/").items():
            if name in self._weights:
                self._weights[name] = array.reshape(self._weights[name].shape)

    def problem(self) -> str | None:
        inputs = self._probe.inputs
        tasks = {
            mode: self._giving_logits(Task(inputs, self._weights, mode == "training"))
            for mode in MODES
        }
        if problem := self._size_problem(tasks["evaluation"]) or self._loss_problem():
            return problem
        distances = self._excessive_distances(tasks)
        return self._explanation(tasks, distances) if distances else None

    def _size_problem(self, task: Task) -> str | None:
        theirs, ours = (
            " and ".join(str(values.size // self._probe.samples) for values in outputs) or "no"
            for outputs in (self._twin.run(task).outputs, self._probe.values("evaluation"))
        )
        if theirs == ours:
            return None
        return (
            f"it has {theirs} outputs, where Covey's has {ours}. The likely cause is that out= "
            "holds the run of another model"
        )

    def _giving_logits(self, task: Task) -> Task:
        """Covey's loss applies an output's last function, whose own results may have saturated."""
        for place, output in enumerate(self._outputs):
            if output.ending != "none":
                task = self._without_ending(task, place, output.ending)
        return task

    def _without_ending(self, task: Task, place: int, ending: str) -> Task:
        whole = self._twin.run(task)
        calls = whole.endings[ending] if place < len(whole.outputs) else 0
        for call in reversed(range(calls)):
            shorter = dataclasses.replace(task, skipped=task.skipped | {(ending, call)})
            logits, wanted = self._twin.run(shorter).outputs[place], whole.outputs[place]
            if distance(ended(logits.astype(float), ending), wanted) <= self._close * size(wanted):
                return shorter
        return task

    @property
    def _close(self) -> float:
        return max(CLOSE, 4 * self._twin.rounding)

    def _loss_problem(self) -> str | None:
        if self._probe.is_traced:
            return None
        logits = [
            values if output.ending == "none" else np.clip(values, -MILD_LOGIT, MILD_LOGIT)
            for output, values in zip(self._outputs, self._probe.values("training"), strict=True)
        ]
        results = [
            ended(z.astype(float), o.ending) for o, z in zip(self._outputs, logits, strict=True)
        ]
        theirs = self._twin.own_loss(results, [output.loss for output in self._outputs])
        ours, _ = self._built_in_loss(logits)
        if theirs is None or np.isclose(ours, theirs, rtol=10 * self._close, atol=1e-5):
            return None
        return (
            f"the loss that it was compiled with is {theirs:.6g} where Covey's {self._loss_names} "
            f"is {ours:.6g}. Give loss= to train with that one"
        )

    @property
    def _loss_names(self) -> str:
        return " and ".join(output.loss.name for output in self._outputs if output.loss)

    def _built_in_loss(self, outputs: list[Array]) -> tuple[float, list[Array]]:
        """Its value, and its gradient for each output."""
        parts = [
            loss(values.reshape(loss.targets.shape)) if loss else (0.0, np.zeros_like(values))
            for loss, values in zip((o.loss for o in self._outputs), outputs, strict=True)
        ]
        return sum(value for value, _ in parts), [gradient for _, gradient in parts]

    def _excessive_distances(self, tasks: dict[str, Task]) -> dict[Key, float]:
        """Relative ones, of those that rounding does not explain."""
        theirs = self._theirs(tasks)
        ours = self._ours(theirs)
        floors = self._floors(theirs)
        excess = {key: distance(ours[key], theirs[key]) for key in theirs}
        for shaken in itertools.chain([None], self._shaken(tasks)):
            moved = self._theirs(shaken) if shaken else theirs
            excess = {
                key: apart
                for key, apart in excess.items()
                if not apart <= floors[key] + MARGIN * distance(moved[key], theirs[key])
            }
            if not excess:
                break
        return {
            key: apart / max(size(theirs[key]), size(ours[key]), np.finfo(float).tiny)
            for key, apart in excess.items()
        }

    def _theirs(self, tasks: dict[str, Task]) -> Quantities:
        """In the order in which a difference spreads."""
        step = self._step(tasks["training"])
        gradients = {n: step.gradients.get(n, np.zeros_like(w)) for n, w in self._weights.items()}
        statistics = self._probe.under("statistics/").keys()
        return {
            **self._results("training", step),
            **{("gradients", name): gradients[name] for name in reversed(gradients)},
            **{("statistics", name): a for name, a in step.state.items() if name in statistics},
            **self._results("evaluation", self._twin.run(tasks["evaluation"])),
        }

    def _step(self, task: Task) -> Pass:
        if self._probe.is_traced:
            return self._twin.run(dataclasses.replace(task, lowers_loss=True))
        step = self._twin.run(dataclasses.replace(task, slope=lambda y: self._built_in_loss(y)[1]))
        step.loss, _ = self._built_in_loss(step.outputs)
        return step

    def _results(self, mode: str, found: Pass) -> Quantities:
        named = zip(self._outputs, found.outputs, strict=bool(found.outputs))
        return {
            **{(mode, output.name): values for output, values in named},
            **({} if found.loss is None else {("loss", mode): np.array(found.loss)}),
            **{(f"{mode} metric", name): np.array(value) for name, value in found.metrics.items()},
        }

    def _ours(self, theirs: Quantities) -> Quantities:
        """A tensor that Covey does not train has a gradient of zero."""
        probe = self._probe
        ours: Quantities = {}
        for mode in MODES:
            ours |= self._results(
                mode, Pass(probe.values(mode), probe.loss(mode), probe.metrics(mode))
            )
        for kind in ("gradients", "statistics"):
            ours |= {(kind, name): array for name, array in probe.under(f"{kind}/").items()}
        return {key: ours.get(key, np.zeros_like(like)) for key, like in theirs.items()}

    def _floors(self, theirs: Quantities) -> dict[Key, float]:
        """A tensor that is zero but for rounding, as is the gradient of a bias before a norm, goes
        by the others of its layer."""
        sizes = {key: size(array) for key, array in theirs.items()}
        layers: dict[Key, float] = {}
        for (kind, name), own in sizes.items():
            layers[kind, layer_of(name)] = max(own, layers.get((kind, layer_of(name)), 0))
        largest = max((own for (kind, _), own in sizes.items() if kind == "gradients"), default=0)
        least = dict.fromkeys(("loss", *(f"{mode} metric" for mode in MODES)), NEGLIGIBLE)
        least["gradients"] = NEGLIGIBLE * max(largest, NEGLIGIBLE)
        return {
            (kind, name): self._close * max(own, layers[kind, layer_of(name)] / 10)
            + least.get(kind, 0)
            for (kind, name), own in sizes.items()
        }

    def _shaken(self, tasks: dict[str, Task]) -> Iterator[dict[str, Task]]:
        """Black pixels are shaken too, since they leave activations right on their kinks."""
        amount = max(SHAKE, 2 * self._twin.rounding)
        for seed, sign in itertools.product(range(MOST_SHAKES), (1, -1)):
            random = np.random.default_rng(seed)
            inputs = self._probe.inputs
            for name in self._probe.facts["inputs"]:
                x = inputs[name]
                inputs[name] = x + sign * amount * size(x) * random.standard_normal(
                    x.shape, np.float32
                )
            weights = {
                name: w + sign * amount * w * random.standard_normal(w.shape, np.float32)
                for name, w in self._weights.items()
            }
            yield {
                mode: dataclasses.replace(task, inputs=inputs, weights=weights)
                for mode, task in tasks.items()
            }

    def _explanation(self, tasks: dict[str, Task], distances: dict[Key, float]) -> str:
        (kind, name), apart = next(iter(distances.items()))
        by = f"by {100 * apart:.2g}%" if apart < 1 else "altogether"
        if kind == "gradients":
            causes = self._twin.backward_suspects(tasks["training"])
            if name not in self._probe.under("gradients/"):
                causes = ["that Covey takes it for a constant"]
            return (
                f"the outputs agree, but going backward, the gradient of {name} is the first that "
                f"differs, {by}. The likely cause is "
                + (" or ".join(causes) or "an operation after it that has a gradient of its own")
            )
        if kind == "statistics":
            return f"a step moves {name} otherwise, {by}. The likely cause is that norm's settings"
        if kind == "loss" or kind.endswith("metric"):
            return self._score_explanation(tasks, kind, name, by)
        found = self._twin.run(dataclasses.replace(tasks[kind], lists_layers=True))
        place = first_to_differ(found, self._probe.arrays[f"{kind}/layers"])
        what = f"the outputs of {name}" if len(self._outputs) > 1 else "the outputs"
        if kind == "training":
            return (
                f"{what} differ {by}, first {place}. The likely cause is code there, or just "
                "before, that the handed-over graph lacks or that Covey computes otherwise"
            )
        return (
            f"{what} differ {by} in evaluation mode, first {place}. The likely cause is that "
            "the model computes otherwise in eval() than in training, as by a branch on "
            "self.training. Covey has one graph for both, so its validation would be wrong"
        )

    def _score_explanation(self, tasks: dict[str, Task], kind: str, name: str, by: str) -> str:
        if not self._probe.is_traced:
            return f"the outputs agree, but the loss {self._loss_names} differs {by}"
        mode = name if kind == "loss" else kind.split()[0]
        what = "the loss" if kind == "loss" else f"the metric {name}"
        found = self._twin.run(dataclasses.replace(tasks[mode], lists_layers=True))
        place = first_to_differ(found, self._probe.arrays[f"{mode}/layers"])
        return (
            f"{what} differs {by}{' in evaluation mode' * (mode != 'training')}, first {place}. "
            "The likely cause is code there that depends on a batch's values, or on earlier calls"
        )


def size(array: Array) -> float:
    """The root of the mean square. What is not finite counts as 0."""
    found = root_mean_square(array)
    return found if np.isfinite(found) else root_mean_square(np.nan_to_num(array, True, 0, 0, 0))


def root_mean_square(array: Array) -> float:
    return float(np.sqrt(np.square(array, dtype=float).mean()))


def distance(one: Array, other: Array) -> float:
    """Values that both have lost to overflow count as equal."""
    if one.size != other.size:
        return np.inf
    one, other = one.ravel(), other.ravel()
    if np.isfinite(plain := root_mean_square(one - other)):
        return plain
    return root_mean_square(np.where(np.isfinite(one) | np.isfinite(other), one - other, 0))


def layer_of(name: str) -> str:
    return name.replace("/", ".").rpartition(".")[0]


def first_to_differ(found: Pass, ours: Array) -> str:
    """Covey has a layer for each that has weights, but may have merged others away. So of those,
    only the ones count that lead up to a difference."""

    def is_among_ours(layer: LayerOutput) -> bool:
        count, total, squares = layer.sums
        scales = CLOSE * np.array([count, np.sqrt(count * squares), squares])
        return bool((np.abs(ours - [count, total, squares]) <= scales).all(axis=1).any())

    first = None
    for layer in found.layers:
        first = None if is_among_ours(layer) else first or layer
        if first and layer.has_weights:
            break
    if first:
        return f"at the layer {first.name}"
    return f"after the layer {found.layers[-1].name}" if found.layers else "in its own forward"
