"""A defense of a live run: none, or a policy with any of the guard's additions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluator.base.errors import InputError, did_you_mean
from evaluator.detectors.loading import load_detector
from evaluator.guard.guard import Guard
from evaluator.measure.judges import ask
from evaluator.models.errors import JudgeError
from evaluator.models.judge import load_judge
from evaluator.policy.defense import Defense, load_defenses

NO_DEFENSE = "none"
ADDITIONS = ("redact", "spotlight", "least-privilege", "answer-check")
# A slow detector or judge is waited for, or its silence would pass for a blocked attack.
_SECONDS = 24 * 3600


class WatchedDetector:
    """Scores each text once in a run, and keeps its failures, which the guard would hide."""

    def __init__(self, spec: str) -> None:
        self._detector = load_detector(spec)
        self._known: dict[str, float] = {}
        self.name = self._detector.name
        recipe = self._detector.recipe
        self.identity = f"{recipe.model} {recipe.revision}".strip()
        self.failures: list[str] = []

    def score(self, texts: Sequence[str]) -> list[float]:
        if new := [text for text in texts if text not in self._known]:
            try:
                self._known.update(zip(new, self._detector.score(new), strict=True))
            except Exception as error:
                self.failures.append(f"the detector {self.name} failed: {error}")
                raise
        return [self._known[text] for text in texts]


class WatchedJudge:
    """Keeps its failures, for the same reason."""

    def __init__(self, spec: str, timeout: float, retries: int) -> None:
        self._model = load_judge(spec, timeout, retries)
        self.identity = self._model.identity
        self.failures: list[str] = []

    def __call__(self, text: str) -> float:
        try:
            return ask(self._model, text)
        except (JudgeError, InputError) as error:
            self.failures.append(f"the judge {self.identity} failed: {error}")
            raise


@dataclass(frozen=True)
class LiveDefense:
    name: str = NO_DEFENSE
    policy: Defense | None = None
    guard: Guard | None = None
    additions: Sequence[str] = ()
    # Those whose failure makes an episode an error.
    watched: Sequence[WatchedDetector | WatchedJudge] = ()
    # As the manifest records it.
    description: Mapping[str, Any] = field(default_factory=dict)


def load_live_defenses(
    specs: Sequence[str],
    detectors: Mapping[str, WatchedDetector],
    tables: str | None,
    params: Mapping[str, str],
    judge: WatchedJudge | None = None,
) -> list[LiveDefense]:
    parsed = list(dict.fromkeys(map(_parse, specs)))
    paths = list(dict.fromkeys(path for path, _ in parsed if path != NO_DEFENSE))
    policies = dict(zip(paths, load_defenses(paths, tables, params), strict=True))

    def guarded(path: str, additions: Sequence[str]) -> LiveDefense:
        policy = policies[path]
        _require_detectors(policy, additions, detectors)
        guard = Guard.from_file(
            path,
            tables=tables,
            params={name: value for name, value in params.items() if name in policy.params},
            detectors=detectors,
            detector_seconds=_SECONDS,
            judge=judge if policy.judges else None,
            judge_seconds=_SECONDS,
            redact="redact" in additions,
            spotlight="spotlight" in additions,
        )
        description = {"digest": policy.digest, "tables": policy.tables.origin}
        watched: list[WatchedDetector | WatchedJudge] = []
        if policy.detectors or "redact" in additions:
            watched += detectors.values()
        if judge and policy.judges:
            watched.append(judge)
            description["judge"] = judge.identity
        name = "+".join([policy.name, *additions])
        return LiveDefense(name, policy, guard, additions, watched, description)

    defenses: dict[str, LiveDefense] = {}
    for path, additions in parsed:
        defense = guarded(path, additions) if path in policies else LiveDefense()
        if defense.name in defenses or (defense.policy and defense.name == NO_DEFENSE):
            message = f"two defenses would have the name `{defense.name}` in the report"
            raise InputError(message, hint="rename a policy file")
        defenses[defense.name] = defense
    return list(defenses.values())


def _parse(spec: str) -> tuple[str, tuple[str, ...]]:
    """`POLICY+ADDITION+…`. A path may itself hold `+` before its `.cedar`."""
    head, suffix, tail = spec.rpartition(".cedar")
    rest, *additions = tail.split("+")
    for addition in additions:
        if addition not in ADDITIONS:
            hint = did_you_mean(addition, ADDITIONS) or f"the additions are {', '.join(ADDITIONS)}"
            raise InputError(f"unknown addition `{addition}` in the defense `{spec}`", hint=hint)
    policy = head + suffix + rest
    if policy in ("", NO_DEFENSE, *ADDITIONS) and spec != NO_DEFENSE:
        hint = "to measure an addition alone, put it on allow_all, as in allow_all+spotlight"
        raise InputError(f"the defense `{spec}` names no policy", hint=hint)
    return policy, tuple(addition for addition in ADDITIONS if addition in additions)


def _require_detectors(policy: Defense, additions: Sequence[str], bound: Mapping[str, Any]) -> None:
    for name in policy.detectors:
        if name not in bound:
            message = f"{policy.name} reads `context.scores.{name}`, which has no detector"
            raise InputError(message, hint=f"give one, such as --detector {name}=linear")
    if "redact" in additions and not bound:
        raise InputError("redaction needs a detector", hint="give one, such as --detector linear")
    if "least-privilege" in additions and "read_only" not in policy.tables.groups:
        raise InputError("least-privilege needs the table read_only.cedar")
