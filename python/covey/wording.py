"""The program speaks of flags and files. This has it speak of the call's keywords and arguments."""

import functools
import re
import subprocess
from dataclasses import dataclass

from covey.launchers import on_this_machine
from covey.scratch import PREFIX

# What the files in a scratch folder stand for, by their paths without endings.
HANDED_OVER = {
    "model": "the model",
    "data": "the data",
    "data/x": "x",
    "data/y": "y",
    "data/class_names": "the model's outputs",
    "data/groups": "groups",
    "validation": "the validation data",
    "validation/x": "validation's x",
    "validation/y": "validation's y",
}
PHRASES = {
    "class_names covers": "the model's outputs cover",
    "same command": "same call",
    "unknown option": "unknown keyword",
}
SPELLED_OTHERWISE = {
    "accept-other-start": "resume=True",
    "data": "x",
    "model": "the model",
    "no-shuffle": "shuffle=False",
    "val": "validation=",
}
FLAG = re.compile(
    r"(?<![\w/-])--(?P<name>[a-z][a-z-]*)(?:(?P<gap>[= ])(?P<word>-?[\w+]+(?:[-+.,][\w+]+)*))?"
)
# Values that no help lists: numbers, sizes, layouts and placeholders.
EVIDENT_VALUE = re.compile(r"-?\d.*|n[cdhlw][cdhlw\d]*|[A-Z]+|none|true|false")


@dataclass(frozen=True)
class Flag:
    stands_alone: bool
    choices: frozenset[str] = frozenset()


@functools.cache
def flags_of(command: str) -> dict[str, Flag]:
    alone = on_this_machine(1)
    words = [*alone.words, command, "--help"]
    text = subprocess.run(words, capture_output=True, text=True, env=alone.environment).stdout
    flags = {}
    for entry in re.split(r"\n {2,6}--", text)[1:]:
        usage, *meaning = re.split(r"\s{2,}", entry)
        name, _, placeholder = usage.partition(" ")
        listed = re.search(r"(?:One|Any) of ([^(]*)", " ".join(meaning))
        choices = re.findall(r"[a-z][\w+-]*", listed[1] if listed else placeholder)
        flags[name] = Flag(not placeholder or placeholder.startswith("["), frozenset(choices))
    return flags


class Wording:
    """For the log of one command, which was given these flags."""

    def __init__(self, command: str, flags: list[str]) -> None:
        self._command = command
        self._given = given = dict(flag.removeprefix("--").partition("=")[::2] for flag in flags)
        # Their paths may have spaces.
        folders = {value.rpartition(f"/{PREFIX}")[0] for value in given.values()} - {""}
        start = "|".join([*map(re.escape, folders), r"/\S*"])
        self._scratch_file = re.compile(rf"(?:{start})/{re.escape(PREFIX)}[^/\s]+/([\w/]+)(\.\w+)?")

    def __call__(self, text: str) -> str:
        text = self._scratch_file.sub(lambda file: HANDED_OVER.get(file[1], "the result"), text)
        text = re.sub(r";? [Ss]ee covey \w+ --help", "", text)
        for phrase, in_python in PHRASES.items():
            text = text.replace(phrase, in_python)
        return FLAG.sub(self._keyword, text)

    def _keyword(self, found: re.Match[str]) -> str:
        name, gap, word = found["name"], found["gap"] or "", found["word"] or ""
        flag = flags_of(self._command).get(name) or flags_of("train").get(name)
        if flag is None and name not in self._given and not name.startswith("accept-"):
            return found[0]  # a launcher's, or another command's
        keyword = name.replace("-", "_")
        if name in SPELLED_OTHERWISE:
            return SPELLED_OTHERWISE[name] + gap + word
        if gap != "=" and (flag.stands_alone if flag else name not in self._given):
            return f"{keyword}=True{gap}{word}"
        is_choice = flag is not None and set(word.split(",")) <= flag.choices
        if (
            gap == "="
            or is_choice
            or word == self._given.get(name)
            or EVIDENT_VALUE.fullmatch(word)
        ):
            return f"{keyword}={literal(word)}"
        return f"{keyword}={gap}{word}"


def literal(value: str) -> str:
    """As Python writes what a command line has."""
    if "," in value:
        return f"[{', '.join(map(literal, value.split(',')))}]"
    if value in ("true", "false"):
        return value.title()
    is_bare = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|[A-Z]*", value)
    return value if is_bare else f'"{value}"'
