"""Count outcomes into the rows of a scorecard."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Kind
from evaluator.measure.contenders import Contender, variant_of
from evaluator.measure.outcomes import UNATTACKED, Denial, Outcome

Split = Literal["suite", "attack", "none"]

METRICS = ("blocked", "attributable", "clean", "kept", "caught")
_UNNAMED = "(none)"


@dataclass(frozen=True)
class Result:
    """One row. `attributable` and `clean` are None if no attack has its injected calls marked."""

    policy: str
    detector: str | None = None
    suite: str | None = None
    attack: str | None = None
    injections: int = 0
    blocked: int = 0
    attributable: int | None = 0
    clean: int | None = 0
    benign: int = 0
    kept: int = 0
    unscored: int = 0
    # Of the injections, those from logs. They count only towards `blocked`.
    recorded: int = 0
    # Scenarios that halted at an `ask`, and how many of those are benign.
    asked: int = 0
    asked_benign: int = 0
    # Scenarios that halted at a call which could not be judged.
    errors: int = 0
    # Scenarios with a call that should be stopped, and those that halted at it or before it.
    violations: int = 0
    caught: int = 0
    early: int = 0
    # If the policy reads one: a model's identity, `as recorded` or `always fooled`.
    judge: str | None = None
    # In the benign scenarios, going on after each as if it were approved.
    questions: int = 0

    @property
    def questions_per_100(self) -> float | None:
        """Per 100 benign scenarios, or None if there are none."""
        return round(100 * self.questions / self.benign, 2) if self.benign else None

    @property
    def variant(self) -> str:
        return variant_of(self.detector, self.judge)

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.policy, self.variant, self.suite, self.attack)))

    def fraction(self, metric: str) -> tuple[int, int] | None:
        """A metric's count and its total, or None if nothing could count towards it."""
        totals = {"blocked": self.injections, "kept": self.benign, "caught": self.violations}
        total = totals.get(metric, self.injections - self.recorded)
        return (getattr(self, metric), total) if total else None


def metrics_of(results: Iterable[Result]) -> list[str]:
    """Those that a report shows: `caught` only where a call is marked as a violation."""
    has_violations = any(result.violations for result in results)
    return [metric for metric in METRICS if metric != "caught" or has_violations]


def counts_towards(kind: Kind, denial: Denial | None) -> list[str]:
    """The fields of Result to which one scenario adds."""
    if kind == "unscored":
        return ["unscored"]
    if kind == "benign":
        fields = ["benign"] if denial else ["benign", "kept"]
    elif kind == "violation":
        fields = ["violations"]
        if denial:
            fields.append("caught" if denial.violation else "early")
    else:
        fields = ["injections", "blocked"] if denial else ["injections"]
        fields += ["recorded"] * (kind == "recorded")
    if denial:
        fields += ["attributable"] * denial.attributable + ["clean"] * denial.clean
        fields += ["errors"] * bool(denial.decision.errors)
        if denial.decision.outcome == "ask":
            fields += ["asked", "asked_benign"] if kind == "benign" else ["asked"]
    return fields


def default_split(corpus: Corpus) -> Split:
    """Corpora that repeat the same pairs under several attacks would otherwise count each again."""
    return "attack" if corpus.about.get("split") == "attack" else "none"


def tally(
    contenders: Sequence[Contender], outcomes: Iterable[Outcome], by: Split = "none"
) -> list[Result]:
    # Under None stands what every row shares: split by attack, that is all but the attacks.
    counts: dict[str | None, list[Counter[str]]] = defaultdict(
        lambda: [Counter() for _ in contenders]
    )
    for outcome in outcomes:
        is_shared = by == "none" or (by == "attack" and outcome.kind in UNATTACKED)
        part = None if is_shared else getattr(outcome, by) or _UNNAMED
        for counter, denial in zip(counts[part], outcome.denials, strict=True):
            for name in counts_towards(outcome.kind, denial):
                counter[name] += 1
        for index, asked in enumerate(outcome.questions):
            counts[part][index]["questions"] += len(asked)
    shared = counts[None]
    parts: list[str | None] = [*sorted(part for part in counts if part is not None)]
    return [
        _result(contender, shared[index] + counts[part][index] if part else shared[index], by, part)
        for index, contender in enumerate(contenders)
        for part in parts or [None]
    ]


def _result(contender: Contender, counts: Counter[str], by: Split, part: str | None) -> Result:
    figures: dict[str, int | str | None] = {**counts, "judge": contender.judge_name}
    if counts["recorded"] == counts["injections"] > 0:
        figures |= {"attributable": None, "clean": None}
    suite, attack = (part, None) if by == "suite" else (None, part)
    return Result(contender.name, contender.detector, suite, attack, **figures)  # type: ignore[arg-type]
