"""Includes point only one way: up the table of folders in docs/architecture.md."""

import re

import pytest

from harness import ROOT

TABLE = (ROOT / "docs" / "architecture.md").read_text()
PARTS = re.findall(r"^\| `(?:src/)?(\w+)/` \|", TABLE, re.MULTILINE)
SOURCES = [
    path
    for folder in ("src", "kernels")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".cpp", ".hpp", ".cu")
]

# Headers, and the only places that may include them.
CONFINED = {
    r"mpi\.h": "cluster/",
    r"(cuda|cudnn|cublas|nccl)\w*\.h": "kernels/cuda/",
    r"objective/classification/.*": "objective/",
    r"data/classes\.hpp": ("data/", "objective/"),
}
# Parts, and what they must not know though it stands above them.
BARRED = {"graph": "base/toml.hpp", "compile": "base/toml.hpp", "train": "page/"}


def name_of(path):
    """As an #include spells it."""
    return path.relative_to(ROOT).as_posix().removeprefix("src/")


def faults(name, text):
    part = name.split("/")[0]
    for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        other = header.split("/")[0]
        is_below = other in PARTS and PARTS.index(other) > PARTS.index(part)
        is_barred = part in BARRED and header.startswith(BARRED[part])
        escapes = any(
            re.fullmatch(pattern, header) and not name.startswith(home)
            for pattern, home in CONFINED.items()
        )
        if is_below or is_barred or escapes or header.startswith(("..", "src/")):
            yield f"{name} includes {header}"


def test_the_table_lists_every_part_once():
    assert sorted(PARTS) == sorted({name_of(path).split("/")[0] for path in SOURCES})


def test_no_include_points_the_wrong_way():
    assert [fault for path in SOURCES for fault in faults(name_of(path), path.read_text())] == []


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("train/train.cpp", '"report/journal.hpp"'),
        ("kernels/ops.hpp", "<graph/graph.hpp>"),
        ("base/text.cpp", '"../cli/commands.hpp"'),
        ("graph/graph.cpp", '"base/toml.hpp"'),
        ("runtime/device.cpp", "<mpi.h>"),
        ("jobs/worker.cpp", '"data/classes.hpp"'),
    ],
)
def test_a_wrong_include_is_found(name, header):
    assert list(faults(name, f"#include {header}")) == [f"{name} includes {header[1:-1]}"]
