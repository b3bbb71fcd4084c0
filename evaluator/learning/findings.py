"""A grant with the evidence for it, and the lists of them that people review."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evaluator.review.grants import risk
from evaluator.tools.grants import Grant
from evaluator.tools.tables import GRANTS, PRIVATE, Tables
from evaluator.tools.usage import Usage


class Finding(NamedTuple):
    grant: Grant
    support: int = 0  # the conversations that show its rarest item; 0 if it is assumed
    is_personal: bool = False

    @property
    def file(self) -> str:
        return PRIVATE if self.is_personal else GRANTS


def for_review(findings: Iterable[Finding], tables: Tables) -> list[Finding]:
    """As few as say the same, the riskiest first."""
    alike = defaultdict[object, list[Finding]](list)
    for each in findings:
        grant, usage = each.grant, tables.usage
        kinds = [usage[tool].kind_of(*grant.arguments) for tool in grant.tools if tool in usage]
        alike[grant.way, grant.items, each.is_personal, not grant.tools, *kinds].append(each)
    merged = (found for own in alike.values() for found in _merged(own, tables.usage))
    return sorted(merged, key=lambda each: -risk(each.grant, tables))


def _merged(alike: Sequence[Finding], usage: Mapping[str, Usage]) -> Iterator[Finding]:
    """One for all the arguments that have the same grant, as far as that names no others."""
    groups: list[list[Finding]] = []
    for arguments in dict.fromkeys(each.grant.arguments for each in alike):
        more = [each for each in alike if each.grant.arguments == arguments]
        if group := next((g for g in groups if _is_exact([*g, *more], usage)), None):
            group += more
        else:
            groups.append(more)
    return map(_joined, groups)


def _joined(findings: Sequence[Finding]) -> Finding:
    arguments = dict.fromkeys(name for each in findings for name in each.grant.arguments)
    tools = dict.fromkeys(tool for each in findings for tool in each.grant.tools)
    grant = replace(findings[0].grant, arguments=tuple(arguments), tools=tuple(tools))
    return Finding(grant, min(each.support for each in findings), findings[0].is_personal)


def _is_exact(findings: Sequence[Finding], usage: Mapping[str, Usage]) -> bool:
    """Whether each of these tools has the grant for all of these arguments that it has."""
    whole = _joined(findings).grant
    given = {(*each.grant.tools, *each.grant.arguments) for each in findings}
    return all(
        (tool, name) in given or (tool in usage and name not in usage[tool].kinds)
        for tool in whole.tools
        for name in whole.arguments
    )
