"""Reads a report.html as a tree, and insists that it needs nothing outside itself."""

import base64
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

VOID = {"meta", "img", "br"}
CELLS = {"td", "th"}
FORBIDDEN = {"script", "link", "iframe", "object", "embed", "base", "form"}
PNG_ADDRESS = "data:image/png;base64,"


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    children: list["Element | str"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def walk(self) -> Iterator["Element"]:
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, *tags: str) -> list["Element"]:
        return [element for element in self.walk() if element.tag in tags]

    def __getitem__(self, identifier: str) -> "Element":
        (found,) = (one for one in self.walk() if one.attributes.get("id") == identifier)
        return found

    def rows(self) -> list[list[str]]:
        """The texts of a table's cells, the heading first."""
        return [[cell.text.strip() for cell in row.all(*CELLS)] for row in self.all("tr")]

    def terms(self) -> dict[str, str]:
        """The first description of each term: the headline figures and the settings."""
        items = self.all("dt", "dd")
        return {term.text: items[i + 1].text for i, term in enumerate(items) if term.tag == "dt"}

    def chart(self, title: str) -> "Element":
        (found,) = (one for one in self.all("svg") if one.attributes["aria-label"] == title)
        return found

    def curve(self, name: str) -> NDArray[Any]:
        """A chart's curve as rows of x and y, read off its axes. These must be linear."""
        (group,) = (one for one in self.all("g") if one.text == name)
        points = group.all("polyline")[0].attributes["points"].split()
        places = np.array([point.split(",") for point in points], float)
        grid = self.all("path")[0].attributes["d"]
        x_ticks = re.findall(r"M([\d.]+) [\d.]+v", grid)
        y_ticks = re.findall(r"M[\d.]+ ([\d.]+)H", grid)
        labels = [number(label.text) for label in self.all("text")[:-1]]
        x_line = np.polyfit(np.array(x_ticks, float), labels[len(y_ticks) :], 1)
        y_line = np.polyfit(np.array(y_ticks, float), labels[: len(y_ticks)], 1)
        return np.stack([np.polyval(x_line, places[:, 0]), np.polyval(y_line, places[:, 1])], 1)

    def pixels(self) -> NDArray[Any]:
        """Those of a figure's image."""
        encoded = self.all("img")[0].attributes["src"].removeprefix(PNG_ADDRESS)
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded, validate=True))))


def number(text: str) -> float:
    """As a report writes it: 1,200 or 20k or 12.5%, and a dash for NaN."""
    factor = {"%": 0.01, "k": 1e3, "M": 1e6}.get(text[-1], 1)
    return float(text.rstrip("%kM").replace(",", "").replace("\N{EN DASH}", "nan")) * factor


class Builder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in CELLS and self.open[-1].tag in CELLS:
            self.open.pop()
        element = Element(tag, {name: value or "" for name, value in attrs})
        self.open[-1].children.append(element)
        if tag not in VOID:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if tag == "tr" and self.open[-1].tag in CELLS:
            self.open.pop()
        assert self.open.pop().tag == tag, f"</{tag}> at {self.getpos()} closes something else"

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


def read_page(path: Path) -> Element:
    """`path` is the file, or its folder."""
    builder = Builder()
    builder.feed((path / "report.html" if path.is_dir() else path).read_text("utf-8"))
    (page,) = builder.open
    assert not page.all(*FORBIDDEN)
    assert not re.search(r"url\(|@import", page.all("style")[0].text)
    for element in page.walk():
        attributes = element.attributes
        assert not any(name.startswith("on") for name in attributes)
        assert attributes.get("src", PNG_ADDRESS).startswith(PNG_ADDRESS)
        assert re.fullmatch(r"([\w.%-]+/report\.html)?", attributes.get("href", ""))
        assert not re.search("nan|inf", attributes.get("points", "") + attributes.get("d", ""))
    return page
