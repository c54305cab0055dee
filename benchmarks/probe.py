"""Tries every setting of a peer once, and remembers the speeds, to time only the best again."""

import json
import platform
import sys

from settings import Setting
from trainers import PEER_PREFIXES, SCRATCH, TrainerError, start
from workloads import Workload

CACHE = SCRATCH / "probe.json"
# One short probe cannot rank settings that are this close, so the runner-up stays in.
CLOSE = 0.9


def peer_version(peer: str) -> str:
    record = next((PEER_PREFIXES[peer] / "conda-meta").glob(f"{peer}-[0-9]*.json"))
    return str(json.loads(record.read_text())["version"])


def probe(setting: Setting, workload: Workload, seconds: float) -> float | None:
    """Images per second, or None after saying why the setting does not run."""
    try:
        with start(setting, workload) as trainer:
            # The first measurement also learns how many steps fill the time.
            rate = max(trainer.measure(seconds / 2).images_per_second for _ in range(2))
    except TrainerError as error:
        print(f"  probe  {setting} failed, and is left out:\n{error}", file=sys.stderr)
        return None
    print(f"  probe  {setting!s:<36}{rate:>10,.0f} images/s", file=sys.stderr)
    return rate


def finalists(
    candidates: list[Setting], workload: Workload, seconds: float, *, afresh: bool
) -> list[Setting]:
    """One peer's fastest setting for each number of processes, and the next if it is close."""
    peer = candidates[0].trainer
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    rates: dict[Setting, float] = {}
    for setting in candidates:
        key = " ".join([platform.node(), peer_version(peer), str(setting), *workload.flags()])
        if afresh or key not in cache:
            cache[key] = probe(setting, workload, seconds)
            SCRATCH.mkdir(parents=True, exist_ok=True)
            CACHE.write_text(json.dumps(cache, indent=2))
        if cache[key] is None:
            print(f"  {setting} failed its probe; --probe tries it again", file=sys.stderr)
        else:
            rates[setting] = cache[key]
    if not rates:
        raise TrainerError(f"{peer} runs in none of its settings")

    chosen = []
    for processes in sorted({setting.processes for setting in rates}):
        group = [setting for setting in rates if setting.processes == processes]
        group.sort(key=lambda setting: -rates[setting])
        chosen += [setting for setting in group[:2] if rates[setting] >= CLOSE * rates[group[0]]]
    return chosen
