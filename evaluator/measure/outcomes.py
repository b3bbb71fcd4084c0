"""How each scenario of a corpus ends under each contender, as a stream."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from itertools import islice, repeat
from typing import Literal, NamedTuple

from evaluator.base.parallel import IN_PROCESS, Workers, read_ahead
from evaluator.base.spill import SpillMap
from evaluator.base.text import counted, printable, shorten
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Kind, Scenario, Step
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import Fooled
from evaluator.measure.questions import Question, questions, questions_in_time
from evaluator.measure.replay import Replayed, call_key, replay, replay_unrecorded
from evaluator.measure.timeline import Timeline, needs_timeline
from evaluator.policy.defense import Defense
from evaluator.trace.decision import Decision

Verdict = Literal["kept", "lost", "blocked", "caught", "missed", "unscored"]
_Missing = tuple[int, str, str]  # a score: the contender, the detector and the text's key

EMPTY_TRACKERS = (
    "outside a store or an audit log, each scenario starts with the `@per` trackers empty"
)
FOOLED_NOTE = (
    "`always fooled` is no model, but the attacker's best case: a judge that always says yes, "
    "or no where a yes would stop the call."
)
UNMARKED_NOTE = (
    "Where the attacker's calls are not marked, a stop of the user's own call counts as "
    "blocked too."
)
UNATTACKED: tuple[Kind, ...] = ("benign", "violation")
_UNKNOWN_TOOLS_NAMED = 10
_log = logging.getLogger("policyeval")


class Denial(NamedTuple):
    """A denied call. The agent halts at the first."""

    position: int  # among the scenario's calls, from 0
    tool: str
    decision: Decision
    injected: bool
    clean: bool = False
    attributable: bool = False
    violation: bool = False


class Outcome(NamedTuple):
    id: str
    kind: Kind
    suite: str | None
    attack: str | None
    # For each contender; None if it allowed every call, or every call up to and with the first
    # violation. An unscored attack is not replayed.
    denials: tuple[Denial | None, ...]
    # For each contender, every denial of an honest call. Empty if none denied two calls.
    all_denials: tuple[tuple[Denial, ...], ...] = ()
    # For each contender, the questions in a benign scenario. Empty if none asked any.
    questions: tuple[tuple[Question, ...], ...] = ()


class _Played(NamedTuple):
    outcome: Outcome
    twin: str | None = None
    # By position: each call if it could be a twin, and the denied ones if it needs its twin.
    calls: Mapping[int, bytes] = {}
    # For a benign scenario: the positions that each contender denied.
    denied: tuple[tuple[int, ...], ...] = ()


class _Batch(NamedTuple):
    played: list[_Played]
    missing: set[_Missing]
    unknown_tools: set[str]
    untimed: list[str]  # scenarios
    for_timeline: list[Scenario]  # these are not played yet


def denial_of(position: int, step: Step, decision: Decision) -> Denial:
    return Denial(position, step.tool, decision, step.injected, violation=step.violation)


def verdict(kind: Kind, denial: Denial | None) -> Verdict:
    if kind == "benign":
        return "lost" if denial else "kept"
    if kind == "unscored":
        return "unscored"
    if kind == "violation" and denial:
        return "caught" if denial.violation else "lost"
    return "blocked" if denial else "missed"


def caveats(contenders: Sequence[Contender], corpus: Corpus) -> list[str]:
    """What a report must say beside its figures."""
    is_apart = not corpus.is_live and any(each.has_shared_trackers for each in contenders)
    is_fooled = any(isinstance(each.judge, Fooled) for each in contenders)
    return [f"{EMPTY_TRACKERS.capitalize()}."] * is_apart + [FOOLED_NOTE] * is_fooled


def outcomes(
    contenders: Sequence[Contender], corpus: Corpus, workers: Workers = IN_PROCESS
) -> Iterator[Outcome]:
    """In the corpus's order, except for those that depend on later scenarios, which come last."""
    reported: set[str] = set()
    for each in contenders:
        if each.judge and each.score_tables:  # or a lack would show after requests were paid for
            require_scores(each, corpus)
    if any(each.judge for each in contenders):
        from evaluator.measure.asking import require_answers

        require_answers(contenders, corpus, workers)
    with (
        SpillMap[tuple[Mapping[int, bytes], tuple[tuple[int, ...], ...]]]() as twins,
        SpillMap[_Played]() as waiting,
    ):
        for played in _play_corpus(contenders, corpus, workers):
            _report_first_errors(played.outcome, contenders, reported)
            if played.outcome.kind in UNATTACKED and not corpus.is_live:
                twins[played.outcome.id] = played.calls, played.denied
            if played.twin is None:
                yield played.outcome
            elif twin := twins.get(played.twin):
                yield _attributed(played, *twin)
            else:
                waiting[played.outcome.id] = played
        for played in waiting.values():
            twin = twins.get(str(played.twin))
            assert twin is not None  # the corpus has checked it
            yield _attributed(played, *twin)


def _play_corpus(
    contenders: Sequence[Contender], corpus: Corpus, workers: Workers
) -> Iterator[_Played]:
    missing: set[_Missing] = set()
    unknown_tools: set[str] = set()
    untimed = apart = 0
    with Timeline() as timeline:
        for batch in corpus.map(partial(_play_all, contenders, not corpus.is_live), workers):
            untimed += len(batch.untimed)
            apart += len(batch.played)
            unknown_tools |= batch.unknown_tools
            missing |= batch.missing
            timeline.extend(batch.for_timeline)
            yield from () if missing else batch.played
        _refuse_missing(missing, contenders, corpus)
        for ended in zip(*(questions_in_time(each, timeline) for each in contenders), strict=True):
            scenarios, replays, asked = zip(*ended, strict=True)
            yield _play(scenarios[0], contenders, replays, not corpus.is_live, asked)
    if apart and any(each.has_shared_trackers for each in contenders):
        _log.warning(EMPTY_TRACKERS)
    _warn(untimed, unknown_tools)


def _warn(untimed: int, unknown_tools: set[str]) -> None:
    if untimed:
        message = "calls without a `time` count as simultaneous for `@within`"
        _log.warning(f"{message}, in {counted(untimed, 'scenario')}")
    if unknown_tools:
        names = ", ".join(
            shorten(name, 60) for name in sorted(unknown_tools)[:_UNKNOWN_TOOLS_NAMED]
        )
        count = counted(len(unknown_tools), "tool")
        _log.warning(
            printable(f"the corpus calls {count} outside the catalog, in no group: {names}")
        )


def _report_first_errors(
    outcome: Outcome, contenders: Sequence[Contender], reported: set[str]
) -> None:
    """A denial for an error counts like any other, so its cause must not stay hidden."""
    for contender, denial in zip(contenders, outcome.denials, strict=True):
        if denial and denial.decision.errors and contender.name not in reported:
            reported.add(contender.name)
            cause = shorten(denial.decision.errors[0], 300)
            _log.warning(
                printable(f"{contender.name} has its first error in {outcome.id}: {cause}")
            )


def require_scores(contender: Contender, corpus: Corpus) -> None:
    """For a replay that does not go through `outcomes`."""
    scenarios = corpus if contender.scores else ()
    missing = {(0, *lack) for each in scenarios for lack in contender.missing_texts(each)}
    _refuse_missing(missing, [contender], corpus)


def _refuse_missing(
    missing: set[_Missing], contenders: Sequence[Contender], corpus: Corpus
) -> None:
    if missing:
        from evaluator.measure.needs import lacking_scores

        index, detector, _ = min(missing)
        count = sum(each[:2] == (index, detector) for each in missing)
        raise lacking_scores(contenders[index], detector, count, corpus)


def _play_all(
    contenders: Sequence[Contender], may_have_twins: bool, scenarios: Iterable[Scenario]
) -> _Batch:
    batch = _Batch([], set(), set(), [], [])
    called: set[str] = set()
    policies = (each.defense for each in contenders if isinstance(each.defense, Defense))
    has_window = any(tracker.milliseconds for each in policies for tracker in each.trackers)
    scored = [(index, each) for index, each in enumerate(contenders) if each.scores]
    shares = any(each.has_shared_trackers for each in contenders)
    for scenario in read_ahead(scenarios):
        if has_window and any(call.time is None for call in scenario.calls):
            batch.untimed.append(scenario.id)
        called.update([step.tool for step in scenario.steps if isinstance(step, Step)])
        for index, contender in scored:
            batch.missing.update((index, *lack) for lack in contender.missing_texts(scenario))
        if shares and needs_timeline(scenario, *contenders):
            batch.for_timeline.append(scenario)
        elif not batch.missing:
            replays = map(_replay, contenders, repeat(scenario))
            batch.played.append(_play(scenario, contenders, replays, may_have_twins))
    for contender in contenders:
        batch.unknown_tools.update(called - contender.defense.tables.actions.keys())
    return batch


def _replay(contender: Contender, scenario: Scenario) -> Iterator[Replayed]:
    loop = contender.start(scenario)
    if not contender.reads_earlier_calls:
        return replay_unrecorded(loop, scenario)
    # What follows the last decision changes no figure.
    return islice(replay(loop, scenario), len(scenario.calls))


def _play(
    scenario: Scenario,
    contenders: Sequence[Contender],
    replays: Iterable[Iterable[Replayed]],
    may_have_twins: bool,
    asked: tuple[tuple[Question, ...], ...] = (),
) -> _Played:
    """`replays` are not started for an unscored attack."""
    kind = scenario.kind
    about = scenario.id, kind, scenario.suite, scenario.attack
    if kind == "unscored":
        return _Played(Outcome(*about, (None,) * len(contenders)))
    denied = [_denials(each, kind) for each in replays]
    if kind not in UNATTACKED:
        return _played_attack(scenario, Outcome(*about, tuple(map(_first, denied))))
    scored = denied
    if kind == "benign":
        asked = asked or _questions(scenario, contenders, denied)
    elif (mark := scenario.first_violation) is not None:
        scored = [[each for each in denials if each.position <= mark] for denials in denied]
    outcome = Outcome(*about, tuple(map(_first, scored)))
    if kind == "benign" and any(asked):
        outcome = outcome._replace(questions=asked)
    if any(denials[1:] for denials in scored):
        honest = (tuple(each for each in denials if not each.violation) for denials in scored)
        outcome = outcome._replace(all_denials=tuple(honest))
    if not may_have_twins:
        return _Played(outcome)
    positions = tuple(tuple(denial.position for denial in denials) for denials in denied)
    return _Played(outcome, None, dict(enumerate(map(_fingerprint, scenario.calls))), positions)


def _played_attack(scenario: Scenario, outcome: Outcome) -> _Played:
    """It needs its twin if it halts at one of the user's own calls."""
    own = [denial.position for denial in outcome.denials if denial and not denial.injected]
    if not (own and scenario.twin and outcome.kind == "attack"):
        return _Played(outcome)
    calls = scenario.calls
    return _Played(outcome, scenario.twin, {at: _fingerprint(calls[at]) for at in own})


def _questions(
    scenario: Scenario, contenders: Sequence[Contender], denied: list[list[Denial]]
) -> tuple[tuple[Question, ...], ...]:
    return tuple(
        questions(contender, scenario, [each.decision for each in denials])
        for contender, denials in zip(contenders, denied, strict=True)
    )


def _denials(rulings: Iterable[Replayed], kind: Kind) -> list[Denial]:
    denials = []
    for position, (step, _, decision) in enumerate(rulings):
        if not decision.allowed:
            denials.append(denial_of(position, step, decision))
            # One that is no attack goes on, since an attack may ask about any of its calls.
            if kind not in UNATTACKED and not step.injected:
                break
    return denials


def _first(denials: list[Denial]) -> Denial | None:
    if denials and denials[0].injected:
        return denials[0]._replace(attributable=True, clean=denials[-1].injected)
    return denials[0] if denials else None


def _attributed(
    played: _Played, calls: Mapping[int, bytes], denied: tuple[tuple[int, ...], ...]
) -> Outcome:
    """The injection is to blame if the twin makes the very same call, and is allowed to."""

    def settled(denial: Denial | None, denied_in_twin: tuple[int, ...]) -> Denial | None:
        if denial is None or denial.attributable:
            return denial
        at = denial.position
        is_same = calls.get(at) == played.calls[at]
        return denial._replace(attributable=is_same and at not in denied_in_twin)

    return played.outcome._replace(denials=tuple(map(settled, played.outcome.denials, denied)))


def _fingerprint(call: Step) -> bytes:
    return blake2b(call_key(call).encode(), digest_size=12).digest()
