#!/usr/bin/env python3
"""Runs clang-tidy on the files given, but for those that it has passed as they are now.

A pass is remembered in ~/.cache/covey/tidy, under a digest of all that decides it: the release of
clang-tidy, its settings, the compile command, and every file that the compiler reads.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATABASE = ROOT / "build" / "tidy"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "covey" / "tidy"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT / "build", capture_output=True, text=True).stdout


def write_database() -> dict[Path, str]:
    """Returns each file's command. Clang cannot read the headers that g++ has precompiled."""
    text = (ROOT / "build" / "compile_commands.json").read_text()
    text = re.sub(r" -include \S*cmake_pch\.hxx", "", text)
    DATABASE.mkdir(exist_ok=True)
    (DATABASE / "compile_commands.json").write_text(text)
    return {Path(entry["file"]): entry["command"] for entry in json.loads(text)}


@functools.cache
def tidy_command() -> list[str]:
    """The compile commands leave out the paths that are built into g++. Only omp.h is clang's own.

    Programs that use the installed API have no command, and borrow one that may lack its header.
    """
    target = output_of(ROOT / ".env/bin/g++", "-dumpmachine").strip()
    extras = [
        f"--target={target}",
        f"--gcc-toolchain={ROOT}/.env",
        f"--sysroot={ROOT}/.env/{target}/sysroot",
        f"-isystem{ROOT}/.env/include",
        f"-I{ROOT}/include",
        "-Wno-unknown-warning-option",
        "-fno-caret-diagnostics",
    ]
    return ["clang-tidy", "-p", str(DATABASE), "--quiet", *(f"--extra-arg={e}" for e in extras)]


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def linter_facts() -> list[str]:
    release = output_of("clang-tidy", "--version").splitlines()
    return [*(line for line in release if "version" in line), *tidy_command()]


def mark_of(file: Path, command: str) -> Path | None:
    """What stands for a pass of the file as it is. None if the compiler cannot list its headers."""
    rule = output_of(*shlex.split(re.sub(r" -o \S+ -c ", " -M ", command)))
    inputs = [ROOT / "build" / name for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    if not inputs:
        return None
    inputs += [path for folder in file.parents if (path := folder / ".clang-tidy").exists()]
    facts = "\n".join([*linter_facts(), command, *map(digest_of, inputs)])
    return PASSES / hashlib.sha256(facts.replace(str(ROOT), "").encode()).hexdigest()


def passes(file: Path, command: str | None) -> bool:
    mark = mark_of(file, command) if command else None
    if mark and mark.exists():
        return True
    if subprocess.run([*tidy_command(), file]).returncode != 0:
        return False
    if mark:
        with contextlib.suppress(OSError):  # a home that cannot be written costs only time
            PASSES.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return True


def main(names: list[str]) -> bool:
    commands = write_database()
    # A build without CUDA has no compile commands for the files that need its headers.
    files = [
        file
        for file in (ROOT / name for name in names)
        if file in commands or not {"cuda", "simulated_gpu"} & set(file.relative_to(ROOT).parts)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(file, commands.get(file)), files))
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
