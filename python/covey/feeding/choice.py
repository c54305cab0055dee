"""Tells what kind of data a call has."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from covey.arrays import is_path
from covey.batches import is_numeric, leaves
from covey.errors import UsageError
from covey.feeding.collating import copied
from covey.feeding.datasets import DatasetSource
from covey.feeding.iterables import Batched, IterableSource, KerasBatches
from covey.feeding.lazy import MOST_COPIED_BYTES, Rows, lazy_bytes
from covey.feeding.loaders import is_loader, loader_source
from covey.feeding.record import Record
from covey.feeding.terms import Terms
from covey.lineage import begun_runs
from covey.sources import Source, plain_source


def source_of(x: object, y: object = None, weights: object = None, *, terms: Terms) -> Source:
    if is_fed(x, y):
        if y is not None or weights is not None:
            kind = type(x).__name__
            raise UsageError(f"x must be an array, not a {kind}; or let it give y too")
        return fed_source(x, terms)
    if stays_lazy(lazy_bytes((x, y, weights)), terms) and not has_texts(y):
        return DatasetSource.of(Rows(x, y, weights), terms)
    return plain_source(x, y, weights)


def is_fed(x: Any, y: object = None) -> bool:
    """A list is, if it holds pairs or dictionaries with arrays, and there is no y."""
    if isinstance(x, list):
        return y is None and bool(x) and all(map(holds_arrays, x[:2]))
    if is_path(x) or isinstance(x, Mapping | tuple | range | bytes) or hasattr(x, "__array__"):
        return False
    return isinstance(x, Iterable) or hasattr(x, "__getitem__")


def holds_arrays(item: Any) -> bool:
    parts = item.values() if isinstance(item, Mapping) else item
    is_record = isinstance(item, Mapping | tuple) or (isinstance(item, list) and len(item) == 2)
    return is_record and any(getattr(part, "ndim", 0) for part in parts)


def fed_source(x: Any, terms: Terms) -> Source:
    ancestors = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(x).__mro__}
    if ancestors & {("keras", "PyDataset"), ("keras", "Sequence"), ("tf_keras", "Sequence")}:
        shuffles = terms.trains and terms.options.get("shuffle") is not False
        return IterableSource(KerasBatches(x, shuffles), terms)
    if ("torch", "IterableDataset") in ancestors:
        return IterableSource(Batched(x, terms.batch_size), terms)
    if is_loader(x):
        return loader_source(x, terms) or IterableSource(x, terms)
    if hasattr(x, "__getitem__") and hasattr(x, "__len__") and not is_list_of_batches(x):
        return DatasetSource.of(x, terms)
    if not isinstance(x, Iterable):
        raise UsageError(f"a Dataset needs __len__, which {type(x).__name__} lacks")
    return IterableSource(x, terms)


def is_list_of_batches(x: Any) -> bool:
    """The arrays of a batch all have its length, and those of a sample seldom do."""
    if not isinstance(x, list):
        return False
    lengths = {leaf.shape[:1] for _, leaf in leaves(copied(x[0])) if is_numeric(leaf)}
    return len(lengths) == 1


def has_texts(y: Any) -> bool:
    """The program must see all of those to number them."""
    is_list = isinstance(y, list) or hasattr(y, "dtype")
    return is_list and len(y) > 0 and np.asarray(y[0]).dtype.kind in "OSU"


def stays_lazy(size: int, terms: Terms) -> bool:
    """Small arrays are copied, and a run that began with a copy goes on with one."""
    if not size:
        return False
    if terms.out and not terms.options.get("overwrite") and begun_runs(terms.out):
        return Record(terms).continues
    return size > MOST_COPIED_BYTES or terms.number("workers") is not None
