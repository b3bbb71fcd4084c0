"""Where a value stands in a text, and when two values are the same."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from evaluator.trace.trace import Trace

if TYPE_CHECKING:
    from evaluator.facts.matching import addresses as addresses
    from evaluator.facts.matching import named as named
    from evaluator.facts.matching import origins as origins
    from evaluator.facts.matching import respelling as respelling
    from evaluator.facts.matching import sites as sites
    from evaluator.facts.matching import sources as sources
    from evaluator.facts.matching import urls as urls
else:

    def __getattr__(name):
        """Its modules load on first use: their patterns compile slowly, and many go unused."""
        if name not in ("addresses", "named", "origins", "respelling", "sites", "sources", "urls"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")


def origins_of(trace: Trace, *_: str) -> "origins.Origins":
    kind: type[origins.Origins] = sys.modules[__name__].origins.Origins
    return trace.fold(kind)
