"""Turns rounds of measurements into Markdown tables."""

from collections.abc import Callable
from statistics import median

from settings import Setting
from trainers import Measurement

Rounds = dict[Setting, list[Measurement]]

RIVALS: dict[str, Callable[[Setting], bool]] = {
    "fastest peer": lambda setting: setting.trainer != "covey",
    "PyTorch": lambda setting: setting.trainer == "pytorch",
    "TensorFlow": lambda setting: setting.trainer == "tensorflow",
}


def markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def median_rate(measurements: list[Measurement]) -> float:
    return median(measurement.images_per_second for measurement in measurements)


def ranks_setting(rounds: Rounds) -> Setting:
    """Covey with a rank a core."""
    return max((s for s in rounds if s.trainer == "covey"), key=lambda s: s.processes)


def ratios(rounds: Rounds, is_rival: Callable[[Setting], bool]) -> list[float]:
    """Covey with a rank a core over the fastest rival, round by round."""
    rivals = [rounds[setting] for setting in rounds if is_rival(setting)]
    if not rivals:
        return []
    fastest = max(rivals, key=median_rate)
    pairs = zip(rounds[ranks_setting(rounds)], fastest, strict=True)
    return [ours.images_per_second / theirs.images_per_second for ours, theirs in pairs]


def ratio(rounds: Rounds, is_rival: Callable[[Setting], bool]) -> str:
    found = ratios(rounds, is_rival)
    return f"{median(found):.2f} ({min(found):.2f} to {max(found):.2f})" if found else "-"


def ratio_table(results: dict[str, Rounds]) -> str:
    rows = [
        [network, *(ratio(rounds, is_rival) for is_rival in RIVALS.values())]
        for network, rounds in results.items()
    ]
    return markdown([["Covey's speed over", *RIVALS], *rows])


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
