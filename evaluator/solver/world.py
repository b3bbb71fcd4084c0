"""What the calls of all tools share: each side's tables, and the history."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

from evaluator.facts.matching.sources import owner_of
from evaluator.solver.states import States
from evaluator.solver.symbols import Members, Scalar, Set, SymbolicRecord, lift, record
from evaluator.solver.terms import any_of
from evaluator.solver.unknowns import CALLS, RAN_OUTSIDE, REPEATS, TEXT, Source, ran
from evaluator.tools.tables import Tables


class World:
    """A side is one of the policies under review, with its tables."""

    def __init__(self, sides: Sequence[Tables], is_real: bool) -> None:
        """`is_real`: only what really ran matters, and not each way in which a call is judged."""
        self.sides = sides
        self.is_real = is_real
        self.tools = sorted({tool for tables in sides for tool in tables.actions})
        self._histories: dict[int, SymbolicRecord] = {}
        texts = [(t.tools, [(PurePath(s.path).name, s.text) for s in t.sources]) for t in sides]
        self.first_alike = [texts.index(own) for own in texts]

    @cached_property
    def names_sources_alike(self) -> bool:
        """Not so if `a.b` is a tool on one side, and a field of the tool `a` on the other."""
        nested = (t for t in self.tools if owner_of(t.rpartition(".")[0], self.tools))
        catalogs = [tables.actions.keys() for tables in self.sides]
        return catalogs[0] == catalogs[-1] or not any(nested)

    @cached_property
    def states(self) -> States:
        return States(self.sides, self.tools, self.first_alike)

    @cached_property
    def sources(self) -> list[Source]:
        """What is vouched for on one side only is content on the other, or rarely not even that."""
        count = len(self.sides)
        found = [(origin,) * count for origin in ("user", "agent", "content", "vouched")]
        if count == 2:
            found += [("vouched", "content"), ("content", "vouched")]
            found += [("vouched", "agent"), ("agent", "vouched")]
        return [s for s in found if "vouched" not in s or all(self.vouchers(s))]

    def vouchers(self, source: Source) -> list[dict[str, frozenset[str]]]:
        """For each side that calls a value vouched: the tools and fields that can have done so."""
        sides = list(zip(self.sides, source, strict=True))
        doubters = [tables for tables, origin in sides if origin != "vouched"]
        return [
            {
                tool: own
                for tool, fields in tables.vouches.items()
                if (own := fields.difference(*(d.vouches.get(tool, ()) for d in doubters)))
            }
            for tables, origin in sides
            if origin == "vouched"
        ]

    def outside_name(self, name: str) -> str:
        """A name like this one that no catalog and no table has."""
        while name in self.tools or any(name in tables.groups for tables in self.sides):
            name += "_"
        return name

    def history(self, side: int) -> SymbolicRecord:
        if side not in self._histories:
            groups = self.sides[side].groups.items()
            self._histories[side] = record(
                tools=Set(
                    tuple((ran(tool), lift(tool)) for tool in self.tools),
                    (Members(RAN_OUTSIDE, TEXT),),
                ),
                groups=Set(tuple((any_of(map(ran, sorted(t))), lift(g)) for g, t in groups)),
                calls=Scalar("Long", CALLS),
                repeats=Scalar("Long", REPEATS),
            )
        return self._histories[side]
