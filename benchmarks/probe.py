"""Searches for the fastest settings of a peer, and remembers them for the next run."""

import json
import platform
import sys

from settings import Change, Setting, feature, other_layout, with_autocast
from trainers import PEER_PREFIXES, TrainerError, start
from workloads import SCRATCH, Workload

CACHE = SCRATCH / "probe.json"
# One short probe cannot rank settings that are this close, so the runner-up stays in.
CLOSE = 0.9
# Without bf16 instructions autocast is slower than this, which no compiler makes up for.
HOPELESS = 0.5


def peer_version(peer: str) -> str:
    record = next((PEER_PREFIXES[peer] / "conda-meta").glob(f"{peer}-[0-9]*.json"))
    return str(json.loads(record.read_text())["version"])


def probe(setting: Setting, workload: Workload, seconds: float) -> float | None:
    """Images per second, or None after saying why the setting does not run."""
    try:
        with start(setting, workload) as trainer:
            rate = trainer.measure(seconds).images_per_second
    except TrainerError as error:
        print(f"  probe  {setting} failed, and is left out:\n{error}", file=sys.stderr)
        return None
    print(f"  probe  {setting!s:<46}{rate:>10,.0f} images/s", file=sys.stderr)
    return rate


def remembered_rate(setting: Setting, workload: Workload, seconds: float, *, afresh: bool) -> float:
    """Zero if the setting does not run."""
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    peer = setting.trainer
    key = " ".join([platform.node(), peer_version(peer), str(setting), *workload.flags(peer)])
    if afresh or key not in cache:
        cache[key] = probe(setting, workload, seconds)
        SCRATCH.mkdir(parents=True, exist_ok=True)
        CACHE.write_text(json.dumps(cache, indent=2))
    if cache[key] is None:
        print(f"  {setting} failed its probe; --probe tries it again", file=sys.stderr)
    return float(cache[key] or 0)


def finalists(
    plain: Setting, changes: list[Change], workload: Workload, seconds: float, *, afresh: bool
) -> list[Setting]:
    """Tries each change on the fastest setting so far. Gives that, and the next if it is close."""
    rates = {plain: remembered_rate(plain, workload, seconds, afresh=afresh)}
    for change in changes:
        changed = change(max(rates, key=lambda setting: rates[setting]))
        rates[changed] = remembered_rate(changed, workload, seconds, afresh=afresh)
    first, second = sorted(rates, key=lambda setting: -rates[setting])[:2]
    if rates[first] == 0:
        raise TrainerError(f"{plain} runs in none of its settings")
    return [first, second] if rates[second] >= CLOSE * rates[first] else [first]


def finalists_in_bf16(
    best: Setting, workload: Workload, seconds: float, *, compilers: bool, afresh: bool
) -> list[Setting]:
    """Those with autocast that come close to PyTorch's `best` setting in float32, or beat it."""

    def rate(setting: Setting, *, afresh: bool = False) -> float:
        return remembered_rate(setting, workload, seconds, afresh=afresh)

    plain = with_autocast(best)
    if rate(plain, afresh=afresh) < HOPELESS * rate(best):
        return []
    changes: list[Change] = [other_layout, *([feature("compile")] if compilers else [])]
    found = finalists(plain, changes, workload, seconds, afresh=afresh)
    return [setting for setting in found if rate(setting) >= CLOSE * rate(best)]
