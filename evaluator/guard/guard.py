"""A policy, ready to be enforced on any number of conversations."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from evaluator.base.errors import InputError
from evaluator.guard.approvals import Approver
from evaluator.guard.cache import LruCache
from evaluator.guard.conversation import Conversation
from evaluator.guard.detection import timed_detectors
from evaluator.guard.objects import as_argument
from evaluator.guard.record.audit import AuditLog
from evaluator.guard.record.state import ConversationState, Opening
from evaluator.guard.settings import Checker, OnDecision, Settings
from evaluator.policy.defense import Defense, load_defenses
from evaluator.store.base import TENANT, Store, StoreError, new_key
from evaluator.store.saved import Saved, damaged, read_saved
from evaluator.store.urls import open_store
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.events import Deployment, Start

if TYPE_CHECKING:
    from evaluator.guard.detection import DetectorSpec
    from evaluator.guard.judging import TimedJudge
    from evaluator.models.judge import JudgeModel, JudgeSpec
    from evaluator.tools.catalog import Tool


_UNSHARED = (
    "without a `store`, a tracker with `@per` counts only within this guard, until the process ends"
)


class Guard:
    """Made by `Guard.from_file`. Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._states = LruCache[ConversationState]()

    @classmethod
    def from_file(
        cls,
        policy: str | Path,
        *,
        tables: str | Path | None = None,
        params: Mapping[str, str | int | float] | None = None,
        mode: Literal["enforce", "shadow"] = "enforce",
        candidate: str | Path | None = None,
        detectors: "DetectorSpec | Mapping[str, DetectorSpec] | None" = None,
        detector_seconds: float = 10.0,
        judge: "JudgeSpec | None" = None,
        judge_seconds: float = 10.0,
        approver: Approver | None = None,
        approval_seconds: float = 300.0,
        audit_log: str | Path | None = None,
        record_content: bool = False,
        redact: bool = False,
        redact_threshold: float = 0.5,
        spotlight: bool = False,
        trusted_outputs: Iterable[str] = (),
        checkers: Iterable[Checker] = (),
        clock: Callable[[], float] = time.time,
        store: str | Store | None = None,
        tenant: str = TENANT,
        _is_brief: bool = False,
        _on_decision: OnDecision | None = None,
        _live_tools: "Mapping[str, Tool] | None" = None,
        _load: Callable[..., list[Defense]] = load_defenses,
        _timed: "Callable[[JudgeModel, float], TimedJudge] | None" = None,
    ) -> "Guard":
        """Load and validate a policy file, or a shipped policy by its bare name.

        docs/enforcing.md describes each option. Raises InputError if anything is wrong.
        """
        if mode not in ("enforce", "shadow"):
            raise InputError(f"`mode` is enforce or shadow, not {mode!r}")
        if not (isinstance(tenant, str) and tenant):
            raise InputError("`tenant` is a name")
        checkers = tuple(checkers)
        if not all(map(callable, checkers if approver is None else (approver, *checkers))):
            raise InputError("the approver and each checker must be a function")
        if record_content and audit_log is None:
            raise InputError("recording content needs an audit log")
        times = detector_seconds, judge_seconds, approval_seconds
        if not (all(seconds > 0 for seconds in times) and 0 <= redact_threshold <= 1):
            raise InputError("times must be above 0, and `redact_threshold` from 0 to 1")
        policies = [policy] if candidate is None else [policy, candidate]
        defenses = _load(policies, tables, params, _live_tools)
        timed = timed_detectors(detectors, detector_seconds)
        for defense in defenses:
            _require_models(defense, timed, judge is not None)
        model = None if judge is None else _load_judge(judge, judge_seconds)
        if redact and not timed:
            raise InputError("redaction needs a detector", hint="such as the shipped `linear`")
        settings = Settings(
            defense=defenses[0],
            candidate=None if candidate is None else defenses[1],
            is_shadow=mode == "shadow",
            detectors=timed,
            approver=approver,
            approval_seconds=approval_seconds,
            audit_log=None if audit_log is None else AuditLog(audit_log, record_content),
            redact_threshold=redact_threshold if redact else None,
            spotlight=spotlight,
            trusted_outputs=frozenset(_texts(trusted_outputs, "trusted_outputs")),
            checkers=checkers,
            clock=clock,
            store=open_store(store),
            tenant=tenant,
            is_brief=_is_brief,
            on_decision=_on_decision,
            judges=[(_timed or _in_time)(model, judge_seconds) for _ in defenses] if model else (),
        )
        if store is None and settings.has_shared_trackers:
            logging.getLogger("policyeval").warning(_UNSHARED)
        return cls(settings)

    @property
    def system_prompt(self) -> str:
        """The text that explains spotlighting to the model. Empty without spotlighting."""
        from evaluator.guard.spotlight import SYSTEM_PROMPT

        return SYSTEM_PROMPT if self._settings.spotlight else ""

    def conversation(
        self,
        prompt: str = "",
        *,
        id: str | None = None,
        trusted_values: Iterable[str] = (),
        allowed_tools: Iterable[str] | None = None,
        agent: str | None = None,
        server: str | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> Conversation:
        """A new conversation, even if its id has been used before."""
        if not (isinstance(prompt, str) and isinstance(id or "", str)):
            raise TypeError("a conversation's `id` and its `prompt` are text")
        deployment = deployment_of(trusted_values, allowed_tools, agent, server, attributes)
        state = ConversationState(self._settings, id or new_key(), new_key())
        state.record(Opening(prompt, deployment._asdict()))
        return Conversation(state)

    def open(
        self,
        id: str,
        *,
        trusted_values: Iterable[str] | None = None,
        allowed_tools: Iterable[str] | None = None,
        agent: str | None = None,
        server: str | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> Conversation:
        """The store's conversation with this id as it stands, or a new one.

        An option that is given applies from now on, and the others stay as they were.
        """
        if not (isinstance(id, str) and id):
            raise TypeError("`id` is text, and not empty")
        given = (trusted_values, allowed_tools, agent, server, attributes)
        values = () if trusted_values is None else trusted_values
        fields = zip(deployment_of(values, *given[1:])._asdict().items(), given, strict=True)
        return self._open(id, Opening("", dict(field for field, g in fields if g is not None)))

    def restore(self, saved: str | bytes) -> Conversation:
        """Go on from what `Conversation.save` gave. Raises InputError if that is damaged.

        With a store, that is the stored conversation as it stands. Without one, it is a copy.
        """
        found = read_saved(saved)
        return self._join(found, None if self._settings.store.is_durable else new_key())

    def _derive(self, tenant: str, defenses: Sequence[Defense] = ()) -> "Guard":
        """For another tenant, or with other policies. Raises InputError."""
        first, *others = defenses or self._settings.defenses
        for defense in defenses:
            _require_models(defense, self._settings.detectors, bool(self._settings.judges))
        changes: dict[str, Any] = {"defense": first, "candidate": next(iter(others), None)}
        return Guard(replace(self._settings, tenant=tenant, trackers=LruCache(), **changes))

    def _open(self, id: str, opening: Opening) -> Conversation:
        state = self._latest(id)
        state.record(opening)
        return Conversation(state)

    def _latest(self, id: str) -> ConversationState:
        """Our copy is of no use once its id has been given to another conversation."""
        make = partial(ConversationState, self._settings, id)
        state = self._states.get(id, make)
        if own := state.recorder.stream:
            with suppress(StoreError):  # its next call will meet that too
                latest = self._settings.store.find(own.address)
                if latest is None or latest.key != own.key:
                    self._states.drop(id)
                    state = self._states.get(id, make)
        return state

    def _keyed(self, id: str, key: str) -> ConversationState:
        return self._states.get((id, key), partial(ConversationState, self._settings, id, key))

    def _join(self, saved: Saved, key: str | None = None) -> Conversation:
        start = saved.events[0] if saved.events else None
        if not isinstance(start, Start):
            raise damaged("its beginning is missing")
        id = saved.id
        state = ConversationState(self._settings, id, key) if key else self._keyed(id, start.key)
        state.adopt(saved.events)
        return Conversation(state, saved.speaker)


def deployment_of(
    trusted_values: Iterable[str] = (),
    allowed_tools: Iterable[str] | None = None,
    agent: str | None = None,
    server: str | None = None,
    attributes: Mapping[str, object] | None = None,
) -> Deployment:
    if not (isinstance(agent or "", str) and isinstance(server or "", str)):
        raise TypeError("`agent` and `server` are text")
    values = _texts(trusted_values, "trusted_values")
    tools = None if allowed_tools is None else _texts(allowed_tools, "allowed_tools")
    plain = None if attributes is None else read_args(as_argument(attributes))
    if isinstance(plain, Malformed):
        raise TypeError("`attributes` is a mapping of JSON data")
    return Deployment(values, tools, agent, server, plain)


def _load_judge(spec: "JudgeSpec", seconds: float) -> "JudgeModel":
    from evaluator.models.judge import load_judge

    return load_judge(spec, timeout=seconds, retries=1)


def _in_time(model: "JudgeModel", seconds: float) -> "TimedJudge":
    from evaluator.guard.judging import TimedJudge

    return TimedJudge(model, seconds)


def _require_models(defense: Defense, bound: Mapping[str, object], has_judge: bool) -> None:
    if defense.judges and not has_judge:
        message = f"{defense.name} reads `context.judged.{defense.judges[0]}`, and has no judge"
        raise InputError(message, hint="name a model with --judge, or in Python with `judge=`")
    for name in defense.detectors:
        if name not in bound:
            message = f"{defense.name} reads `context.scores.{name}`, which has no detector"
            raise InputError(message, hint=f"bind one to `{name}`, such as the shipped `linear`")


def _texts(given: Iterable[str], name: str) -> tuple[str, ...]:
    # A lone string would be read as its letters.
    texts = (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"`{name}` holds only text")
    return texts
