"""Loops, which are refused in one line rather than one for each of their lists."""

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule

MOST_STEPS = 100  # of a recurrent layer, since the program limits the size of a graph
LISTS = ("TensorListFromTensor", "TensorListReserve", "TensorListStack")


def loop(_: Call) -> t.Value:
    raise t.Unsupported(f"it is a loop, or a recurrent layer of more than {MOST_STEPS} steps")


def list_of_a_loop(call: Call) -> t.Value:
    ops = call.op.graph.get_operations()
    if any(op.type.endswith("While") for op in ops):
        raise t.Unsupported
    raise t.Unsupported("Covey has no lists of tensors; use Python's")


RULES: dict[str, Rule] = {
    **dict.fromkeys(LISTS, list_of_a_loop),
    **dict.fromkeys(("StatelessWhile", "While"), loop),
}
