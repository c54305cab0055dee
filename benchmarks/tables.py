"""Turns rounds of measurements into Markdown tables."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

from settings import Setting
from trainers import Measurement

Rounds = dict[Setting, list[Measurement]]

# Which settings count, on both sides.
COMPARISONS: dict[str, Callable[[Setting], bool]] = {
    "both in float32": lambda setting: not setting.is_bf16,
    "each at its fastest": lambda _: True,
}


def markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def median_rate(measurements: list[Measurement]) -> float:
    return median(measurement.images_per_second for measurement in measurements)


def ratios(rounds: Rounds, counts: Callable[[Setting], bool]) -> list[float]:
    """Covey's fastest setting with a rank a core over the peers' fastest, round by round."""
    ranks = max(setting.processes for setting in rounds if setting.trainer == "covey")
    ours = [
        rounds[s] for s in rounds if counts(s) and s.trainer == "covey" and s.processes == ranks
    ]
    theirs = [rounds[s] for s in rounds if counts(s) and s.trainer != "covey"]
    if not theirs:
        return []
    best = [max(side, key=median_rate) for side in (ours, theirs)]
    pairs = zip(*best, strict=True)
    return [one.images_per_second / other.images_per_second for one, other in pairs]


def spread(found: list[float]) -> str:
    return f"{median(found):.2f} ({min(found):.2f} to {max(found):.2f})" if found else "-"


def gains_of_bf16(rounds: Rounds) -> list[float]:
    narrow = next(setting for setting in rounds if setting.trainer == "covey" and setting.is_bf16)
    pairs = zip(rounds[narrow], rounds[replace(narrow, features=())], strict=True)
    return [one.images_per_second / other.images_per_second for one, other in pairs]


def ratio_table(results: dict[str, Rounds]) -> str:
    rows = [
        [
            network,
            *(spread(ratios(rounds, counts)) for counts in COMPARISONS.values()),
            spread(gains_of_bf16(rounds)),
        ]
        for network, rounds in results.items()
    ]
    titles = ["Covey over the fastest peer", *COMPARISONS, "Covey in bf16 over float32"]
    return markdown([titles, *rows])


def rate_table(results: dict[str, Rounds]) -> str:
    rows = [
        [
            network,
            str(setting),
            f"{median_rate(measurements):,.0f}",
            f"{max(measurement.peak_rss_mib for measurement in measurements):,.0f}",
        ]
        for network, rounds in results.items()
        for setting, measurements in rounds.items()
    ]
    return markdown([["network", "processes x threads", "images/s", "peak MiB a process"], *rows])
