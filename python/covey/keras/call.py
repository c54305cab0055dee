"""A call of `covey.fit` with the arguments of `Model.fit`."""

from pathlib import Path

from covey.arrays import is_path
from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.feeding.choice import is_fed, source_of
from covey.feeding.terms import Terms
from covey.frameworks import source_to_score
from covey.keras.arguments import BATCH_SIZE, Arguments
from covey.keras.model import KerasModel
from covey.lineage import Lineage, settings_in
from covey.sources import Arrays, Source

PROGRESS: dict[object, str] = {0: "none", 2: "plain"}  # by `verbose`


def read_call(
    model: KerasModel, x: object, y: object, validation: object, keywords: Options, out: object
) -> tuple[Source, Source | None, Options]:
    """The data to train on, the data to score, and the program's options."""
    arguments, given = Arguments.apart_from(keywords)
    if validation is not None and arguments.validation_data is not None:
        raise UsageError("give validation_data or validation, but not both")
    earlier = None if out is None else Lineage(Path(spelled(out)), "", given)
    model.take(arguments, earlier.notes if earlier and earlier.stored else None)
    size = given.get("batch_size") or default_batch_size(given, earlier)
    options = {
        "progress": PROGRESS.get(arguments.verbose),
        **given,
        **arguments.options(given, model.first_epoch),
        **({} if is_fed(x, y) else {"batch_size": size}),
    }
    terms, options = Terms.apart_from(options, "train", out)
    validation = arguments.validation_data if validation is None else validation
    source, scored = sources(model, model.members(x, y, arguments.sample_weight), validation, terms)
    if source.batch_size is None:
        options["batch_size"] = size
    if scored is not None:
        scored = arguments.shortened(scored, int(spelled(size)))
        if source.batch_size and not scored.batch_size:
            options.setdefault("val_batch_size", given.get("batch_size") or BATCH_SIZE)
    model.meet(source, scored)
    return source, scored, {name: value for name, value in options.items() if value is not None}


def sources(
    model: KerasModel, members: tuple[object, ...], validation: object, terms: Terms
) -> tuple[Source, Source | None]:
    if validation is not None or not model.arguments.validation_split:
        return source_of(*members, terms=terms), source_to_score(model, validation, terms)
    if is_fed(*members[:2]) or is_path(members[0]):
        raise UsageError("validation_split needs arrays; give validation_data")
    return model.arguments.divided(Arrays.of(*members[: 2 + (members[2] is not None)]))


def default_batch_size(given: Options, earlier: Lineage | None) -> int:
    """A run that has begun keeps its own."""
    config = settings_in(Path(spelled(given["config"]))) if given.get("config") else {}
    return int({**(earlier.stored if earlier else {}), **config}.get("batch-size", BATCH_SIZE))
