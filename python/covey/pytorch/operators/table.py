from collections.abc import Callable
from typing import Any

Rule = Callable[..., Any]
"""It gives a value, or one for each of the operator's results."""
Table = dict[str, Rule]
"""A key lists the names of operators."""
