"""The modules of the Python package import each other in no circle."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest

from harness import ROOT


def imports_in(source):
    """Also those inside functions. `from a import b` may name the module a.b."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name,) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports name their module in full"
            yield from ((f"{node.module}.{alias.name}", node.module) for alias in node.names)


def in_order(sources):
    """Each module after those that it imports."""

    def imported_by(source):
        found = (next((n for n in names if n in sources), None) for names in imports_in(source))
        return set(found) - {None}

    graph = {name: imported_by(source) for name, source in sources.items()}
    return list(TopologicalSorter(graph).static_order())


def test_the_package_has_no_circle():
    sources = {}
    for path in (ROOT / "python/covey").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts)
        sources[name.removesuffix(".__init__")] = path.read_text()
    order = in_order(sources)
    assert order.index("covey.models") < order.index("covey.keras.model") < order.index("covey")


@pytest.mark.parametrize("line", ["import p.a", "from p import a", "from p.a import f"])
def test_a_circle_through_a_function_is_found(line):
    with pytest.raises(CycleError):
        in_order({"p": "", "p.a": "from p.b import g", "p.b": f"def g():\n    {line}"})
