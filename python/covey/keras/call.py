"""A call of `covey.fit` with the arguments of `Model.fit`."""

from pathlib import Path

from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.feeding.choice import source_of
from covey.feeding.terms import Terms
from covey.frameworks import source_to_score
from covey.keras.arguments import BATCH_SIZE, Arguments
from covey.keras.model import KerasModel
from covey.lineage import Lineage, settings_in
from covey.sources import Source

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
    options = {
        "progress": PROGRESS.get(arguments.verbose),
        **given,
        **arguments.options(given, model.first_epoch),
    }
    terms, options = Terms.apart_from(
        {**options, "validation_steps": arguments.validation_steps}, "train", out
    )
    source = source_of(*model.members(x, y, arguments.sample_weight), terms=terms)
    if source.batch_size is None and options.get("batch_size") is None:
        options["batch_size"] = default_batch_size(given, earlier)
    scored = source_to_score(
        model, arguments.validation_data if validation is None else validation, terms
    )
    if scored is None and arguments.validation_split:
        source, scored = arguments.divided(source)
    if scored is not None:
        scored = arguments.shortened(
            scored, source.batch_size or int(spelled(options["batch_size"]))
        )
    model.meet(source, scored)
    return source, scored, {name: value for name, value in options.items() if value is not None}


def default_batch_size(given: Options, earlier: Lineage | None) -> int:
    """A run that has begun keeps its own."""
    config = settings_in(Path(spelled(given["config"]))) if given.get("config") else {}
    return int({**(earlier.stored if earlier else {}), **config}.get("batch-size", BATCH_SIZE))
