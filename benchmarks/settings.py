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

    @property
    def is_bf16(self) -> bool:
        return "bf16" in self.features

    def __str__(self) -> str:
        return " ".join([self.trainer, f"{self.processes}x{self.threads}", *self.features]) + (
            f" {self.allocator}" if self.allocator else ""
        )


def layouts(cores: int) -> list[tuple[int, int]]:
    """(processes, threads): all threads, and all processes."""
    return sorted({(1, cores), (cores, 1)})


Change = Callable[[Setting], Setting]


def feature(name: str) -> Change:
    return lambda setting: replace(setting, features=(*setting.features, name))


def allocator(name: str) -> Change:
    return lambda setting: replace(setting, allocator=name)


def other_layout(setting: Setting) -> Setting:
    return replace(setting, processes=setting.threads, threads=setting.processes)


def changes_to_try(peer: str, *, compilers: bool) -> list[Change]:
    """What a peer's documentation suggests for speed, with the slow start of its compiler last."""
    changes = [feature("channels-last")] if peer == "pytorch" else []
    changes += [allocator("tcmalloc"), allocator("jemalloc"), other_layout]
    compiler = feature("compile" if peer == "pytorch" else "xla")
    return changes + ([compiler, other_layout] if compilers else [])


def with_autocast(setting: Setting) -> Setting:
    """It is not yet compiled."""
    eager = [name for name in setting.features if name != "compile"]
    return replace(setting, features=(*eager, "bf16"))
