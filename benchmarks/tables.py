"""Turns rounds of measurements into Markdown tables."""

from collections.abc import Callable
from statistics import median

from settings import Setting
from trainers import Measurement

Rounds = dict[Setting, list[Measurement]]

RIVALS: dict[str, Callable[[Setting], bool]] = {
    "fastest peer": lambda setting: setting.trainer != "covey",
    "fastest multi-process peer": lambda s: s.trainer != "covey" and s.processes > 1,
    "PyTorch": lambda setting: setting.trainer == "pytorch",
    "PyTorch DDP": lambda setting: setting.trainer == "pytorch" and setting.processes > 1,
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


def ratio(rounds: Rounds, is_rival: Callable[[Setting], bool]) -> str:
    """Covey with a rank a core over the fastest rival, round by round: median (least to most)."""
    rivals = [rounds[setting] for setting in rounds if is_rival(setting)]
    if not rivals:
        return "-"
    fastest = max(rivals, key=median_rate)
    pairs = zip(rounds[ranks_setting(rounds)], fastest, strict=True)
    ratios = [ours.images_per_second / theirs.images_per_second for ours, theirs in pairs]
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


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
