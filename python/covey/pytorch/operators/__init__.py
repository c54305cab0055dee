"""A rule for each of PyTorch's operators that Covey knows, whatever its overload.

A rule's parameters have the names of the operator's arguments, with `x` for the first. An
argument that the rule lacks must have its default. A rule may also ask for these:

- `shape` or `shapes`, of the results. It may then leave out the arguments that those tell.
- `trace`.
- `is_evaluation`, which is true for a call that training mode does not make.
- `select`, to which it shows the mask that says which places of its result count.

An operator that works in place has the rule of its plain form. One without a rule is decomposed.
"""

from covey.pytorch.operators import creation, indexing, layers, losses, pointwise, reductions, views
from covey.pytorch.operators.table import Rule

RULES: dict[str, Rule] = {
    name: rule
    for topic in (creation, indexing, layers, losses, pointwise, reductions, views)
    for names, rule in topic.RULES.items()
    for name in names.split()
}
