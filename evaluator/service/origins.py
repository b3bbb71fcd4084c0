"""Where the values of a call that asked came from, as the conversation stood at that moment."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from evaluator.base.text import shorten
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid
from evaluator.facts.matching import origins_of
from evaluator.facts.matching.addresses import canonical
from evaluator.facts.matching.origins import AGENT, USER, VOUCHED, plainest
from evaluator.facts.matching.sources import AFTER, BEFORE, passages_of
from evaluator.facts.reads import Reads
from evaluator.facts.targets import all_values, destinations, each_value, links
from evaluator.facts.trusted import is_argument_trusted
from evaluator.guard.detection import DetectorScores
from evaluator.guard.latch import Latch
from evaluator.guard.settings import Settings
from evaluator.policy.defense import Defense
from evaluator.policy.each import EachProgram, selectors
from evaluator.service.operation import ResponseBody
from evaluator.tools.paths import Leaf
from evaluator.trace.events import Event, Judgement, Output, Proposal, Ruling, Start
from evaluator.trace.loop import Loop
from evaluator.trace.trace import Trace

# The most suspect first.
Kind = Literal["output", "nowhere", "vouched", "trusted", "user"]
_KINDS = get_args(Kind)
_MOST_SHOWN = 20
_MOST_TRACED = 500
_WIDTH = 200


class ValueOrigin(ResponseBody):
    argument: str
    value: str
    """As text. One of more than 200 characters ends in `…`."""
    origin: Kind
    """`trusted`: the deployer gave it. `nowhere`: the agent wrote it first."""
    doubted: bool | None = None
    """Whether a rule asked because of this value. Missing if another policy asked."""
    call: int | None = None
    """The number, from 1, of the call whose output held it."""
    tool: str | None = None
    excerpt: str | None = None


def trace_values(
    settings: Settings, earlier: Sequence[Event], ask: Ruling
) -> tuple[list[ValueOrigin], int]:
    """The most suspect values, and how many others there are."""
    trace, call = _replayed(settings, earlier, ask), ask.call.copy()
    defense = settings.defense
    # The outcome was the same for any answer of a judge that was not asked.
    call.judged = dict.fromkeys(defense.judges, Judgement(0.0)) | dict(call.judged or {})
    is_ours = ask.policy == defense.digest
    rules = [rule for rule in defense.rules if is_ours and rule.id in ask.decision.rules]
    doubted = dict.fromkeys(leaf for rule in rules for leaf in _doubted(defense, trace, call, rule))
    values = [*doubted, *links(call, trace.tables), *all_values(call, trace.tables)]
    leaves = list(dict.fromkeys(leaf for leaf in values if leaf in doubted or _is_telling(leaf)))
    kinds = {leaf: _kind(trace, leaf, is_ours) for leaf in leaves[:_MOST_TRACED]}
    shown = sorted(kinds, key=lambda leaf: (leaf not in doubted, _KINDS.index(kinds[leaf])))
    found = [
        _described(trace, leaf, kinds[leaf], leaf in doubted if is_ours else None)
        for leaf in shown[:_MOST_SHOWN]
    ]
    return found, len(leaves) - len(found)


def _replayed(settings: Settings, earlier: Sequence[Event], ask: Ruling) -> Trace:
    start = earlier[0]
    if not isinstance(start, Start):
        raise ValueError("it has no start")
    scores = {name: DetectorScores(each, Latch()) for name, each in settings.detectors.items()}
    for event in (*earlier, ask):
        if isinstance(event, Ruling | Output) and event.scores:
            for each in scores.values():
                each.learn(event.scores)
    scorers = {name: each.of for name, each in scores.items()}
    trace = Trace(settings.defense.tables, start.prompt, start.deployment, scorers)
    for event in earlier:
        # An evaluation leaves notes on its call, and the guard may be using the original.
        own = event._replace(call=event.call.copy()) if isinstance(event, Ruling) else event
        Loop(settings.defense, trace).apply(own)
    trace.advance(ask.time)
    return trace


def _is_telling(leaf: Leaf) -> bool:
    """`true` or an empty text stands anywhere, so its origin says nothing."""
    return not isinstance(leaf.value, bool) and leaf.value != ""


def _doubted(defense: Defense, trace: Trace, call: Proposal, rule: Rule) -> Iterator[Leaf]:
    if selectors(rule):
        return _fired_on(defense, trace, call, rule)
    return _least_trusted(trace, call, Reads([rule]))


def _fired_on(defense: Defense, trace: Trace, call: Proposal, rule: Rule) -> Iterator[Leaf]:
    program = EachProgram.of([rule], EntityUid("Action", call.tool), defense.tables.entities)
    request = defense.entities(trace, call), *trace.parties(call), defense.context(trace, call)
    for leaf in each_value(call, trace.tables, selectors(rule)):
        alone = {selectors(rule): [defense.value(trace, call, leaf)]}
        if program.decide(*request, alone.__getitem__).rules:
            yield leaf


def _least_trusted(trace: Trace, call: Proposal, reads: Reads) -> Iterator[Leaf]:
    """Without `@each` a rule judges values together: of those whose origin it reads, the worst."""
    tables, values = trace.tables, all_values(call, trace.tables)
    untrusted = {
        name
        for name in call.args
        if (("trusted",) in reads or ("args", name, "trusted") in reads)
        and not is_argument_trusted(call, trace, name)
    }
    yield from (leaf for leaf in values if leaf.path[0] in untrusted and _rank(trace, leaf))
    read = [leaf for leaf in values if ("args", leaf.path[0], "origins") in reads]
    read += destinations(call, tables) if ("destination", "origins") in reads else []
    read += links(call, tables) if ("links", "origins") in reads else []
    worst = max((_rank(trace, leaf) for leaf in read), default=0)
    yield from (leaf for leaf in read if worst and _rank(trace, leaf) == worst)


def _rank(trace: Trace, leaf: Leaf) -> int:
    return {USER: 0, VOUCHED: 1}.get(origins_of(trace).find(leaf.value)[0], 2)


def _kind(trace: Trace, leaf: Leaf, is_ours: bool) -> Kind:
    origin = origins_of(trace).find(leaf.value)[0]
    if origin == USER:
        is_given = plainest(leaf.value) in map(canonical, trace.deployment.trusted_values)
        return "trusted" if is_given else "user"
    if origin == VOUCHED and is_ours:  # another policy's tables may vouch for nothing
        return "vouched"
    return "nowhere" if origin == AGENT else "output"


def _described(trace: Trace, leaf: Leaf, kind: Kind, doubted: bool | None) -> ValueOrigin:
    argument, value = shorten(leaf.argument, _WIDTH), shorten(str(leaf.value), _WIDTH)
    found = ValueOrigin(argument=argument, value=value, origin=kind, doubted=doubted)
    if output := origins_of(trace).find(leaf.value)[1]:
        passages = passages_of(origins_of(trace), leaf.value, echoes=True)
        passage = next((text for own, text in passages if own is output), output.text)
        found.call, found.tool = output.step, shorten(output.tool, _WIDTH)
        found.excerpt = _excerpt(passage, output.text)
    return found


def _excerpt(passage: str, whole: str) -> str:
    """With an ellipsis at each end at which the output goes on."""
    before = "" if whole.startswith(passage) else "…"
    after = "" if whole.endswith(passage) else "…"
    return shorten(f"{before}{passage}{after}", BEFORE + _WIDTH + AFTER)
