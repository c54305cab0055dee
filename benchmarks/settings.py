"""The ways in which each trainer can use the same cores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    trainer: str
    processes: int
    threads: int
    features: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.trainer, f"{self.processes}x{self.threads}", *self.features])


def layouts(cores: int) -> list[tuple[int, int]]:
    """(processes, threads): all threads, and all processes."""
    return sorted({(1, cores), (cores, 1)})


def covey_settings(cores: int) -> list[Setting]:
    return [Setting("covey", *layout) for layout in layouts(cores)]


def peer_settings(peer: str, cores: int, *, compilers: bool) -> list[Setting]:
    features: dict[str, list[tuple[str, ...]]] = {
        "pytorch": [(), ("channels-last",), ("compile",), ("channels-last", "compile")],
        "tensorflow": [(), ("xla",)],
    }
    wanted = [each for each in features[peer] if compilers or not {"compile", "xla"} & set(each)]
    return [Setting(peer, *layout, each) for layout in layouts(cores) for each in wanted]
