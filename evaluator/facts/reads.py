"""Which facts some rules read, so that no other is computed."""

from collections.abc import Iterable, Iterator

from evaluator.cedar import nodes
from evaluator.cedar.tree import Path, context_uses
from evaluator.facts.registry import ANY, TREE, Branch, Fact

# The facts that need nothing but the call. A new fact reads history until it is listed here.
_OF_THE_CALL = {
    *((name,) for name in ("input", "output", "text", "matches", "approved")),
    *(("value", name) for name in ("text", "argument", "magnitude", "host", "path", "matches")),
    ("value", "kind"),
    *(("usage", name) for name in ("listed", "most_calls")),
    *((name, "values") for name in ("destination", "links")),
    *((name, "domains") for name in ("destination", "links")),
    ("args", ANY, "text"),
    ("scores", ANY, "args"),
}
# These need the user's messages and the deployment too, but no earlier call and no output.
_OF_MESSAGES = {("trusted",), ("prompt",), ("args", ANY, "trusted")}


class Reads:
    def __init__(self, rules: Iterable[nodes.Rule]) -> None:
        # Paths whose whole value is read, and paths that only have to exist.
        self.values: set[Path] = set()
        self._touched: set[Path] = set()
        for _, expr, path in context_uses(rules):
            self._touched.update(path[:length] for length in range(1, len(path) + 1))
            if not isinstance(expr, nodes.Has):
                self.values.add(path)

    def __contains__(self, path: Path) -> bool:
        if path in self._touched:
            return True
        return any(path[:length] in self.values for length in range(len(path)))

    def is_whole(self, path: Path) -> bool:
        """It is used as one value, and not only for its attributes."""
        return any(path[:length] in self.values for length in range(len(path) + 1))

    def named_under(self, path: Path) -> list[str]:
        return sorted(other[-1] for other in self._touched if other[:-1] == path)

    @property
    def detectors(self) -> tuple[str, ...]:
        return tuple(
            sorted({*self.named_under(("scores",)), *self.named_under(("value", "scores"))})
        )

    @property
    def has_judges(self) -> bool:
        """A rule must name them: reading `context` whole does not call for a model."""
        return ("judged",) in self._touched

    @property
    def has_history(self) -> bool:
        """Whether one of the facts depends on more than the call itself."""
        return any(self.of_history())

    @property
    def has_earlier_calls(self) -> bool:
        """Whether one of the facts depends on them, or on their outputs."""
        return any(fact.path not in _OF_THE_CALL | _OF_MESSAGES for fact, _ in self.facts())

    def of_history(self) -> Iterator[Path]:
        return (path for fact, path in self.facts() if fact.path not in _OF_THE_CALL)

    def facts(self, node: Branch | Fact = TREE, path: Path = ()) -> Iterator[tuple[Fact, Path]]:
        """Each fact that is read, and its path. ANY stays where a family is read whole."""
        if isinstance(node, Fact):
            yield node, path
            return
        for name in [*self.named_under(path), ANY] if ANY in node else node:
            if (*path, name) in self:
                yield from self.facts(node.get(ANY) or node[name], (*path, name))


def everything() -> Reads:
    reads = Reads(())
    reads.values.add(())
    return reads
