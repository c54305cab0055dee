"""What all sources share whose samples a script's code makes.

The program learns the shapes and the task from a sample, which it gets as plain arrays. Beside
those lies the manifest that src/data/feeding/manifest.hpp describes.
"""

import abc
import contextlib
import functools
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array, save_array
from covey.batches import Batch, Field
from covey.commands import Options
from covey.errors import UsageError
from covey.feeding.collating import bytes_of, first_of, joined, size_of
from covey.feeding.deliveries import Form
from covey.feeding.record import Likeness, Record, likeness_of
from covey.feeding.terms import Terms
from covey.sources import EXAMPLES, Purpose, Source
from covey.uneven import evened, save_rows

MOST_SAMPLES, MOST_BYTES = 128, 1 << 22  # of the sample
Manifest = dict[str, Any]


class FedSource(Source):
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.record = Record(terms)

    @abc.abstractmethod
    def first_batches(self) -> list[Batch]:
        """Those that make up the sample. It is called once."""

    @abc.abstractmethod
    def first_batches_again(self) -> list[Batch] | None:
        """What the same reading gives now, if it can be repeated."""

    @abc.abstractmethod
    def length(self) -> str:
        """In words."""

    @abc.abstractmethod
    def supplying(self, folder: Path, form: Form) -> contextlib.AbstractContextManager[Manifest]:
        """Sees to the rest of the samples."""

    @functools.cached_property
    def batches(self) -> list[Batch]:
        if batches := self.first_batches():
            return batches
        raise UsageError("the data has no samples with arrays of numbers")

    @functools.cached_property
    def sample(self) -> Batch:
        """With one size for all, though the program gets them as they are."""
        return self._joined(self.batches)

    def _joined(self, batches: list[Batch]) -> Batch:
        return joined(evened(batches) if self.terms.takes_any_size else batches)

    def example(self) -> Batch:
        return first_of(self.sample, EXAMPLES)

    @contextlib.contextmanager
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> Iterator[Options]:
        form = Form(fields, self.sample, self.terms.takes_any_size)
        arrays = form.of_batch(self.sample, "the first samples")
        whole = (
            form.of_batches(self.batches, "the first samples") if form.takes_any_size else arrays
        )
        for field, rows in zip(form.fields, whole, strict=True):
            save_rows(folder, field.name, rows)
        self._name_classes(folder, form, arrays)
        self.record.require_same(self.length(), likeness(form, arrays), lambda: self._again(form))
        with (
            self.supplying(folder, form) as manifest,
            self.record.kept_in(self.terms.out or folder.parents[1]),
            telling_of_classes(folder),
        ):
            self._write(folder, form, manifest)
            size = {"val_batch_size" if purpose == "validation" else "batch_size": self.batch_size}
            place = {"val" if purpose == "validation" else "data": folder}
            yield {**place, **(size if self.batch_size else {}), "python": sys.executable}

    def _again(self, form: Form) -> Likeness | None:
        batches = self.first_batches_again()
        return likeness(form, form.of_batch(self._joined(batches), "the data")) if batches else None

    def _name_classes(self, folder: Path, form: Form, arrays: list[Array]) -> None:
        """A sample may lack some. If its labels are all 0 or all 1, it lacks the other of those."""
        labels = [array for f, array in zip(form.fields, arrays, strict=True) if f.is_target]
        is_of_one = len(labels) == 1 and np.unique(labels[0]).tolist() in ([0], [1])
        if count := self.terms.number("classes") or 2 * is_of_one:
            save_array(folder, "class_names", [str(k) for k in range(count)])

    def _write(self, folder: Path, form: Form, manifest: Manifest) -> None:
        if not manifest:  # since the arrays are all of it, and never change
            return
        names = [field.name for field in form.fields]
        whole = {"arrays": names, "purpose": self.terms.purpose, **manifest}
        (folder / "covey-feed.json").write_text(json.dumps(whole))


def likeness(form: Form, arrays: list[Array]) -> Likeness:
    pairs = zip(form.fields, arrays, strict=True)
    return {field.name: likeness_of(array, field.is_target) for field, array in pairs}


def enough_of(batches: Iterable[Batch]) -> list[Batch]:
    """For a sample. It takes no more of them than that."""
    taken, samples, size = [], 0, 0
    for batch in batches:
        taken.append(batch)
        samples, size = samples + size_of(batch), size + bytes_of(batch)
        if samples >= MOST_SAMPLES or (samples >= EXAMPLES and size >= MOST_BYTES):
            break
    return taken if samples else []


@contextlib.contextmanager
def telling_of_classes(folder: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        is_news = "none of the model's classes" in str(error) and "classes=" not in str(error)
        if not is_news or (folder / "class_names.npy").exists():
            raise
        remedy = "Those are the labels of the first samples; classes= gives their number"
        raise UsageError(f"{error}. {remedy}") from None
