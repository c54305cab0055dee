"""The ways in which each trainer can use the same cores."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Setting:
    trainer: str
    processes: int
    threads: int
    features: tuple[str, ...] = ()
    allocator: str = ""  # a library to preload, instead of glibc's

    def __str__(self) -> str:
        return " ".join([self.trainer, f"{self.processes}x{self.threads}", *self.features]) + (
            f" {self.allocator}" if self.allocator else ""
        )


def layouts(cores: int) -> list[tuple[int, int]]:
    """(processes, threads): all threads, and all processes."""
    return sorted({(1, cores), (cores, 1)})


def covey_settings(cores: int) -> list[Setting]:
    return [Setting("covey", *layout) for layout in layouts(cores)]


Change = Callable[[Setting], Setting]


def changes_to_try(peer: str, *, compilers: bool) -> list[Change]:
    """What a peer's documentation suggests for speed, with the slow start of its compiler last."""

    def feature(name: str) -> Change:
        return lambda setting: replace(setting, features=(*setting.features, name))

    def allocator(name: str) -> Change:
        return lambda setting: replace(setting, allocator=name)

    changes = [feature("channels-last")] if peer == "pytorch" else []
    changes += [allocator("tcmalloc"), allocator("jemalloc")]
    return changes + ([feature("compile" if peer == "pytorch" else "xla")] if compilers else [])
