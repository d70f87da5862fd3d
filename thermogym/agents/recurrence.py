"""A traced step, cut down to what some results need, and parted into what actions move and what they don't."""

from collections.abc import Iterable, Mapping, Sequence

from thermogym.compiler.tracing import Node, Stage, Tracer, cut, evaluate
from thermogym.physics.values import Namespace, Value, Values


class Recurrence:
    """`after` has only the states that the `results`, or values that are `watched`, need now or later.

    `row` is all else that the step needs and that no action moves, so it can be worked out for all steps beforehand.
    """

    def __init__(
        self, xp: Tracer, state: Values, after: Values, results: Sequence[Value], watched: Iterable[Value] = ()
    ) -> None:
        self._tables, self.state, self._results, wanted = xp.tables, state, results, [*results, *watched]
        self.after: dict[str, Value] = {}
        while True:
            self.sources = sources([*wanted, *self.after.values()])
            if (more := {name: after[name] for name in state if state[name] in self.sources}) == self.after:
                break
            self.after = more
        self.row = [node for node in cut([*self.after.values(), *results], Stage.STEP)[1] if node.stage > Stage.FIXED]

    def step(
        self, xp: Namespace, row: Iterable[Value], state: Iterable[Value], given: Mapping[Value, Value]
    ) -> tuple[list[Value], list[Value]]:
        """The next state and the results. `given` has the values of the other inputs, such as actions."""
        known = dict(zip(self.row, row, strict=True)) | dict(zip(map(self.state.get, self.after), state, strict=True))
        found = self.replayed(xp, [*self.after.values(), *self._results], known | dict(given))
        return found[: len(self.after)], found[len(self.after) :]

    def replayed(self, xp: Namespace, results: Sequence[Value], given: Mapping[Value, Value]) -> list[Value]:
        """Any of the trace's values on another `xp`, from those that are given."""
        known = evaluate(xp, cut(results, given=given)[0], {**self._tables, **given})
        return [known[value] if isinstance(value, Node) else value for value in results]


def sources(results: Sequence[Value]) -> set[Node]:
    """The inputs that these depend on."""
    values = (*results, *(value for node in cut(results)[0] for value in node.operands))
    return {value for value in values if isinstance(value, Node) and not value.operands}
